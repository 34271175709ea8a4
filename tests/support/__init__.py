"""What the tests share: data files, reference tokenizers and sample texts."""
