"""New tokenizers from an old one, and BPE dropout. See docs/editing.md."""
