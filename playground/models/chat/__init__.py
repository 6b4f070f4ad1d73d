"""Turn a prompt or a conversation into the tokens that the model reads.

prompts.py    `PromptRenderer`, the way in
messages.py   brings OpenAI's messages into the form that chat templates expect
templates.py  applies a chat template, and probes it for what it would drop
fallback.py   writes what a template drops into plain messages
"""
