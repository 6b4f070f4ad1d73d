"""Turn a prompt or a conversation into the tokens that the model reads.

prompts.py    `PromptRenderer`, the way in
messages.py   brings OpenAI's messages into the form that chat templates expect
templates.py  applies a chat template, and probes it for what it would drop
options.py    checks `thinking` and `template_kwargs`
thinking.py   learns the thinking format from the template
calls.py      learns the syntax of tool calls from the template
replies.py    decides how the reply begins: with reasoning, or at the answer
fallback.py   writes what a template drops into plain messages
"""
