"""What the page and the API share on one port: who may ask, and whose turn it is."""
