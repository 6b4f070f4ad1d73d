"""The Gradio page, and the routes by which its renderer reaches a controller."""
