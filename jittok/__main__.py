"""`python -m jittok`."""

import sys

from jittok.cli import main

if __name__ == "__main__":
    sys.exit(main())
