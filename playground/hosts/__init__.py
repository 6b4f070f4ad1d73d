"""The ways in: the Gradio page, the notebook widget, the HTTP API and the command line."""
