"""The HTTP API, in the shapes of OpenAI and vLLM. It steps sessions, and decodes nothing itself.

A request passes through the modules in this order:

    routes       reads it, waits for its model, and takes turns with the other requests
    protocol     says what each route accepts, with the help of `fields` and `constraint_fields`
    generation   runs its `n` completions, each of which is a `completion` around one `Session`
    responses    writes the answer, whole or as a stream

`curl` serves the page, into which a request can be pasted.
"""
