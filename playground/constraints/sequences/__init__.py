"""Sequences and unions: constraints that are joined from others.

text.py            `Text` and `Literal`, the parts that stand between the others
joined.py          `Sequence`, `AnyOf` and `Repeat`, with their validator
composite.py       how they are lowered: a regex whose symbols are the parts
source.py          reads the JSON in which they are stored and edited
"""
