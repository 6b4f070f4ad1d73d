"""Turn a prompt or a conversation into the tokens that the model reads."""
