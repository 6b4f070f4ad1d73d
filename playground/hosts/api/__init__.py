"""The HTTP API, in the shapes of OpenAI and vLLM. It drives sessions, and decodes nothing."""
