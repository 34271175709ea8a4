"""Columns of NumPy, pandas, polars, datasets and Arrow as located texts."""
