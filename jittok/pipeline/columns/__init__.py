"""Columns of NumPy, pandas, polars, datasets and Arrow as groups of parts."""
