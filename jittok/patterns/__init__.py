"""Split patterns: from the text of a regular expression to automata, or to a slower search."""
