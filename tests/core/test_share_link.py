import base64
import zlib

import pytest

import playground as pg
from playground.core.share_link import SharedRun, read_link, write_link
from playground.core.trace import ConstraintSource, Sampling
from tests.oracles import DATA

SAMPLE = (DATA / "link-v1.txt").read_text().strip()


def test_a_link_restores_the_run(tiny):
    session = pg.Session(tiny, pg.Regex("é?[a-z]{5}"), prompt="gö", temperature=1.0, seed=2)
    session.force("é")
    session.run()
    shared = read_link("http://127.0.0.1:7860/#" + write_link(SharedRun.of(session.trace)))
    again = pg.Session(
        tiny, pg.Regex(shared.constraint.source), prompt=shared.prompt, **vars(shared.sampling)
    )
    again.retake(shared.token_ids, shared.forced)
    assert again.trace == session.trace


def test_version_1_still_opens_also_after_a_mail_program_folded_it():
    expected = SharedRun(
        model="HuggingFaceTB/SmolLM2-135M-Instruct",
        constraint=ConstraintSource("json_schema", '{"enum": ["é"]}', whitespace="compact"),
        engine="csd",
        messages=({"role": "user", "content": "<b>Hi</b>"},),
        sampling=Sampling(0.5, 3, 0.9, 7),
        max_tokens=9,
        vocabulary_fingerprint="0123456789abcdef",
        token_ids=(18, 2756),
        forced=(1,),
    )
    assert read_link(SAMPLE) == read_link(f"{SAMPLE[:40]}\n {SAMPLE[40:]}.") == expected


def packed(data):
    return "run=v1." + base64.urlsafe_b64encode(zlib.compress(data)).decode()


@pytest.mark.parametrize(
    ("link", "words"),
    [
        ("#top", "holds no run"),
        (SAMPLE.replace("v1.", "v2."), "version 2"),
        (SAMPLE[:-9], "cut short"),
        (SAMPLE[:60] + "AAA" + SAMPLE[63:], "damaged"),
        (packed(b"[]"), "damaged"),
        (packed(b'{"model":"m","constraint":null,"prompt":"","sampling":{"top_p":9}}'), "damaged"),
        (packed(b" " * 9_000_000 + b"{}"), "damaged"),
    ],
    ids=range(7),
)
def test_a_damaged_link_gets_a_message(link, words):
    with pytest.raises(pg.TraceError, match=words):
        read_link(link)
