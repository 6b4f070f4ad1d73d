"""A model that a server runs, reached through the OpenAI-compatible Completions API."""
