"""The stages that rewrite characters."""
