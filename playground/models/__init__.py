"""From tokens to logits: tokenizers, prompts and transformers' models."""
