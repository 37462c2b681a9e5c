import sys

from zerodim.conformance.commands.cli import main

if __name__ == "__main__":
    sys.exit(main())
