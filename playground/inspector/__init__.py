"""The controller that every host drives, and the Gradio page. Only `page` imports Gradio."""
