"""Pinned character tables, which do not change with the interpreter or with any library."""
