"""The kernel of each stage in `stages/pre_tokenizers`, under the same file name."""
