"""Text to ids: the one driver, and what it hands to the kernels."""
