"""Serve the playground: `python app.py --help`."""

from playground.cli import main

if __name__ == "__main__":
    main()
