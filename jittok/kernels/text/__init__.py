"""Blocks of text: writing them, cutting them and searching them."""
