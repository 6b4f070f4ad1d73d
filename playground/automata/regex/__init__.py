"""Regular languages.

`parse` turns a Python regex into a `tree`, and `write` turns a tree back into a regex.
`derivatives` of a tree are the states of a lazy `dfa`, whose alphabet is a `partition` of Unicode.
`flatten` turns a DFA back into a tree. `python_re` runs `re` itself, within the time limits.
"""
