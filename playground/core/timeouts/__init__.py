"""Limits on the time and memory of a job, since a short constraint can need exponential work.

`deadline` interrupts our own Python. `workers` runs other libraries in a process that can be
killed, `child` is the program of that process, and `watchdog` kills it.
"""
