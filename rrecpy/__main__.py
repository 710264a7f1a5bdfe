"""`python -m rrecpy`."""

import sys

from rrecpy.cli import main

if __name__ == "__main__":
    sys.exit(main())
