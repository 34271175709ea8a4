"""The kernel of each stage in `stages/normalizers`, under the same file name."""
