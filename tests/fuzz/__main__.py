"""Fuzz the parsers and translators: `python -m tests.fuzz [TARGET…] --seconds 600`. Unix only.

Each kind of find is shrunk and printed as a line for `tests/data/fuzz_finds.jsonl`. Mend the fault,
and add the line there. It exits with 1 if it found anything.
"""

import argparse
import faulthandler
import json
import random
import signal
import sys
import time
import traceback
import warnings
from collections import Counter

import playground as pg
from tests.fuzz.mutations import mutated_json, mutated_text, shrunk
from tests.fuzz.targets import TARGETS

HUNG_AFTER = 10  # CPU seconds, in which every limit below has long run out.
SHRINKING_SECONDS = 10


class Hung(BaseException):
    pass


def hang_up(*_):
    raise Hung


def outcome(name, text):
    """Either "taken", "refused" or the kind of a find with its message."""
    signal.setitimer(signal.ITIMER_VIRTUAL, HUNG_AFTER)
    faulthandler.dump_traceback_later(10 * HUNG_AFTER, exit=True)  # Native code hears no signal.
    try:
        TARGETS[name].run(text)
    except pg.PlaygroundError:
        return "refused", ""
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A panic in Rust is no `Exception`.
        ours = [
            f for f in traceback.extract_tb(error.__traceback__) if "-packages" not in f.filename
        ]
        return f"{type(error).__name__} in {ours[-1].name}:{ours[-1].lineno}", str(error)[:200]
    finally:
        faulthandler.cancel_dump_traceback_later()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return "taken", ""


def report(name, text, kind):
    end = time.monotonic() + SHRINKING_SECONDS
    text = shrunk(text, lambda t: time.monotonic() < end and outcome(name, t)[0] == kind)
    found = ": ".join(outcome(name, text))
    print(json.dumps({"target": name, "text": text, "found": found}), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGVTALRM, hang_up)
    pg.set_limits(compile_seconds=1, step_seconds=1, match_seconds=0.3)
    rng, counts, kinds = random.Random(options.seed), Counter(), set()
    pools = {name: list(TARGETS[name].seeds) for name in options.targets}
    for name, pool in pools.items():  # What a target loads at first is no part of its share.
        outcome(name, pool[0])
    spent = dict.fromkeys(pools, 0.0)
    while sum(spent.values()) < options.seconds:
        name, began = min(spent, key=spent.get), time.monotonic()
        target, pool = TARGETS[name], pools[name]
        if target.is_json:
            text = mutated_json(rng, rng.choice(pool), pool, target.words)
        else:
            text = mutated_text(rng, rng.choice(pool), pool, target.words)
        kind, _ = outcome(name, text)
        counts[name, kind if kind in ("taken", "refused") else "failed"] += 1
        is_short = len(text) < (1200 if target.is_json else 400)
        if kind == "taken" and is_short and time.monotonic() - began < 0.5:
            pool.append(text)
        elif kind not in ("taken", "refused") and (name, kind) not in kinds:
            kinds.add((name, kind))
            report(name, text, kind)
        spent[name] += time.monotonic() - began
    for name in pools:
        tally = ", ".join(f"{counts[name, k]:,} {k}" for k in ("taken", "refused", "failed"))
        print(f"{name}, seed {options.seed}: {tally}", file=sys.stderr)
    sys.exit(bool(kinds))


main()
