"""A tokenizer opened up for users' own code: its model as arrays, and the two halves of encoding."""
