"""A file of cells for each subject. `benches/run` finds them."""
