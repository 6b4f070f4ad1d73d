"""Questions about a run, answered by reading its steps or by running it again.

One step:     `tokens`, `logprobs`, `automaton/`
One run:      `findings/`, `prompt`, `documents`
Other runs:   `branches`, `replay`, `distortion/`
Other tools:  `compare`, `third_party`, `export`, `portability`
"""
