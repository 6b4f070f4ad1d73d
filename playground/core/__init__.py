"""Plain data and limits that every other package uses. Nothing here needs a model.

Start with `vocabulary` (tokens as bytes, and what a mask is) and `trace` (the record of a run).
`trace_file` and `share_link` store a run. `limits` and `timeouts` bound time and memory.
"""
