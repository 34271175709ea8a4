"""A tokenizer as frozen data: what every file format is read into, and what is compiled to tables."""
