"""Follow a text through a `Syntax`, byte by byte.

Start with `recogniser`. It joins the `lexer`, whose DFAs run from a `byte_table`, to the `earley`
parser, which reads the rules as `bnf`. `viability` rules out dead ends that neither sees alone.
`expectations` names what may come next, for messages. `tracker` and `bookmark` save reading a text
again when it has grown.
"""
