"""Ids and text equal those of the references."""
