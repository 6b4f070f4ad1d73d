"""The page, the exported file and the widget, in Chromium.

This folder is a package so that its tests can share a browser and servers, and so that Playwright's
event loop has stopped before a test outside it starts one of its own.
"""
