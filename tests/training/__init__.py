"""Training and extending BPE."""
