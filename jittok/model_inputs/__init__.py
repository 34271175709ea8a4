"""The 2-D arrays that a model takes: templates, truncation, overflow windows and padding."""
