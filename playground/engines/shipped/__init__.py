"""Other libraries as they are shipped, each reading the user's own text.

Our engines all compile one `Syntax`, and are exact. These are not held to anything: they do what
they would do in production, faults and all. `routes` says which library a target such as vLLM
hands the text to, and a `LibraryTrial` runs that library in a process that may crash. `probes` and
`spellings` are the questions that lint asks of it there.
`sdks` runs the schema transforms of hosted providers.
"""

from time import perf_counter

from playground.constraints.base import Constraint
from playground.core.errors import UnsupportedConstraint
from playground.core.vocabulary import Vocabulary
from playground.engines.matcher import Matcher
from playground.engines.shipped import libraries
from playground.engines.shipped.routes import ROUTES, source_of
from playground.engines.shipped.trial import LibraryTrial

SHIPPED_ENGINES = {f"{target} as shipped": target for target in ROUTES}
"""The name of each as a session's engine, and its target."""


def installed_shipped_engines() -> list[str]:
    """Those whose usual library is there. Every target has one for a schema."""
    schema = libraries.Source("json_schema", "{}")
    usual = {name: ROUTES[target].attempts(schema)[0] for name, target in SHIPPED_ENGINES.items()}
    return [name for name, first in usual.items() if libraries.LIBRARIES[first.library].version()]


def build_shipped(engine: str, constraint: Constraint, vocabulary: Vocabulary) -> Matcher:
    """A worker compiles it first, so that a crash or a hang in compiling is only an error."""
    called = perf_counter()
    try:
        with LibraryTrial(SHIPPED_ENGINES[engine], source_of(constraint), vocabulary) as trial:
            libraries.warm_up(trial.library, vocabulary)
    except UnsupportedConstraint as error:
        message = f"{engine} cannot take this {constraint.noun}: {error.message}"
        raise UnsupportedConstraint(message, hint="pg.lint may offer a rewrite.") from None
    began = perf_counter()
    matcher = libraries.build(libraries.LIBRARIES[trial.library].module, trial.source, vocabulary)
    matcher.engine = engine
    matcher.compile_seconds, matcher.transit_seconds = perf_counter() - began, began - called
    whose = f"{trial.library} {trial.version}"
    matcher.notes = (f"{whose} reads the constraint itself, so masks can be wrong.", *trial.notes)
    return matcher
