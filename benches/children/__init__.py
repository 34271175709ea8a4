"""The programs that cells run in a new process."""
