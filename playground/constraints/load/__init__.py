"""Input as people bring it: files, pasted text, tables. What is assumed goes in a list of notes."""
