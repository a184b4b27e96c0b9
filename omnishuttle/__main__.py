"""`python -m omnishuttle`."""

from omnishuttle.cli import main

if __name__ == "__main__":
    main()
