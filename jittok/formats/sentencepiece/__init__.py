"""SentencePiece's `.model` file."""
