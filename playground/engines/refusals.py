"""OLD: playground.constraints.refusals."""

from playground.constraints.refusals import refusal as refusal
