"""From tokens to scores.

`base.Model` renders a prompt (`chat/`), and gives a `scorer.Scorer` for it. `loading` makes one:
`local/` runs the weights in this process, and `remote/` asks an OpenAI-compatible server.
"""
