"""A model's folder, read as the `AutoTokenizer` of transformers 5.27 reads it. See docs/model-folders.md."""
