"""The `tokenizer.json` of the tokenizers library, with one module for each stage."""
