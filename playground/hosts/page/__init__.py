"""The web page. `app.py` builds the server, and `routes.py` connects a tab to its controller."""
