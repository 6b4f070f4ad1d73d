"""Serve the playground: `python app.py --help`."""

from playground.hosts.cli import main

if __name__ == "__main__":
    main()
