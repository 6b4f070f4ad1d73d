"""The web page. `app.py` builds the server, and `tabs.py` connects a tab to its controller."""
