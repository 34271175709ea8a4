"""jittok in a program: threads, processes, signals, caches and installation."""
