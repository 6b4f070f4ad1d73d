"""One typed function for each request of the renderer. `registry.py` shows how to add one.

actions.py      step, reset, branch and the other requests that change the run
editor.py       test texts, samples and documents: queries about what is typed
uploads.py      reading what is pasted or uploaded
tokens.py       the tokens of a step, and why each is allowed or masked
analysis.py     findings, the automaton, engines, branches: queries about a whole run
distortion.py   the Distortion tab's long jobs
sharing.py      links, saved runs and generated code
"""
