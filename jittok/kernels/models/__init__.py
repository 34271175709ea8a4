"""The kernel of each stage in `stages/models`, and the tables that they look things up in."""
