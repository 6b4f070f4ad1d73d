"""Serve the playground: `python app.py --help`. `gradio app.py` reloads it at each edit."""

import os
import sys

from playground.hosts import cli

if __name__ != "__main__":  # `from app import demo`
    demo = cli.build_demo()
elif "GRADIO_WATCH_DIRS" in os.environ:  # `gradio app.py`, which reloads only what it launched
    demo = cli.build_demo(sys.argv[1:])
    demo.launch()
else:  # `python app.py`, which is also how a Space starts
    cli.main()
