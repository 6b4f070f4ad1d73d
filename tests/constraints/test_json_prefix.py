import json
import random
from itertools import pairwise

from playground.constraints.json_prefix import JsonPrefix, read_prefix

SCALARS = [True, False, None, 0, -12.5e-30, 1234, "", 'a "b" \\', "é\n€😀", "]},"]


def value(rng, depth=3):
    members = [value(rng, depth - 1) for _ in range(rng.randrange(4) if depth else 0)]
    named = {f'{n}"é': member for n, member in enumerate(members)}
    return rng.choice([members, named, rng.choice(SCALARS)])


def heard(pieces):
    events, prefixes = [], [JsonPrefix()]
    for piece in pieces:
        prefixes.append(
            prefixes[-1].after(
                piece,
                lambda prefix, value, end: events.append((prefix.path(), end, value)),
                lambda prefix, start: events.append((prefix.path(), start)),
            )
        )
    return events, prefixes


def test_a_text_read_in_random_pieces_is_read_as_a_whole_one_and_as_json_reads_it():
    rng = random.Random(0)
    for _ in range(300):
        document = [value(rng)]
        style = {"ensure_ascii": rng.random() < 0.5, "indent": rng.choice([None, 1])}
        text = json.dumps(document, **style).encode()
        cuts = [0, *(i for i in range(1, len(text)) if rng.random() < 0.4), len(text)]
        events, prefixes = heard(text[a:b] for a, b in pairwise(cuts))
        assert events == heard([text])[0]
        assert events[-1] == ("$", len(text), document)
        # Going on from a prefix leaves it as it was, which forks rely on.
        assert prefixes == [read_prefix(text[:cut]) for cut in cuts]
