"""Read finished or unfinished runs: comparison of engines, findings."""
