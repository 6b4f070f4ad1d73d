# OLD: keywords, SchemaDocument.misspellings
from playground.constraints.schema import keywords
from playground.constraints.schema.document import SchemaDocument

ASSERTIONS = keywords.ASSERTIONS
KEYWORDS = keywords.KEYWORDS
meant = keywords.intended_keyword
misspellings = SchemaDocument.misspellings
