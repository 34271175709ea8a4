"""Ids to text, and the vocabulary by id and by spelling."""
