# OLD: document.Keyword, synthetic.synthesize
from playground.constraints.schema.document import Keyword
from playground.constraints.schema.synthetic import synthesize

Cause = Keyword
derived = synthesize
