"""Masking token by token does not sample from the model conditioned on the constraint.

Say that the constraint accepts " New Zealand" and " Manhattan". The model gives " New" 0.4 and
" Manhattan" 0.02, and after " New" it gives " Zealand" only 0.001, since it meant " York".

Locally constrained decoding, as every engine does it, renormalises at each step and never looks
ahead. The conditional distribution renormalises once, over whole texts. Each writes " New Zealand"
with this probability:

>>> round(0.4 / (0.4 + 0.02), 2)
0.95
>>> round(0.4 * 0.001 / (0.4 * 0.001 + 0.02), 2)
0.02

That gap is the distortion (Park et al. 2024, "Grammar-Aligned Decoding"). Read in this order:

- `importance`: the weight that turns the first distribution into the second.
- `measure`: `distortion()`, which estimates both by importance sampling and returns a `result`.
- `search`: both distributions to any precision, for a constraint with few texts.
- `smc`: sequential Monte Carlo, which uses the weights while it decodes.
"""

from playground.analysis.distortion.measure import distortion, measuring
from playground.analysis.distortion.result import Distortion

__all__ = ["Distortion", "distortion", "measuring"]
