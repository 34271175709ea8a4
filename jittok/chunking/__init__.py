"""Cut text to a budget of tokens: into chunks, or down to its start or end."""
