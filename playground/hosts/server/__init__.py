"""What the page and the HTTP API share on one port: access control, errors and the scheduler."""
