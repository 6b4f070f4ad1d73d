"""OLD: models.local.scorer."""

from playground.models.local import scorer

LogitStore, _stores = scorer.LocalScorer, scorer._scorers
