"""What earlier releases promised: their public names, and what they stored."""
