"""OLD: models.sampler.truncate."""

from playground.models.sampler import truncate

truncated = truncate
