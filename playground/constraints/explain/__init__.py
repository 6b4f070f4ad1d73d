"""Why a text or a token is refused. No engine is asked, so a reason is the same under all.

check.py                the answers for a whole text, and for one token of a run
judge.py, tracker.py    find the first byte that no accepted text can have
narrators.py            the table of each kind's wording; the other modules hold the words
samples.py              random texts that a constraint accepts
"""
