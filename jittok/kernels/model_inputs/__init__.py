"""From the ids of texts and their pairs to the rows of a model's input."""
