import json

import pytest

import playground as pg
from tests.oracles import DATA

SAMPLE = DATA / "run-v1.json"


@pytest.mark.parametrize(
    "constraint",
    [
        None,
        pg.Regex(r"(é|🦩)\1"),
        pg.JsonSchema({"enum": ["<b>"]}, "compact"),
        pg.Grammar('s: "a"', "s"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("length", [0, 3, 20])
def test_a_run_comes_back_whole(tiny, tmp_path, constraint, length):
    session = pg.Session(tiny, constraint, prompt="gö", temperature=0.5, top_k=9, seed=4)
    session.run(length)
    session.save(tmp_path / "run.json")
    trace = pg.load_trace(tmp_path / "run.json")
    assert trace == session.trace
    assert [step.timing for step in trace.steps] == [step.timing for step in session.steps]
    assert (trace.text, trace.valid) == (session.text, session.valid)
    assert [path.name for path in tmp_path.iterdir()] == ["run.json"]


def test_version_1_still_opens():
    trace = pg.load_trace(SAMPLE)
    assert (trace.text, trace.stop_reason, trace.valid) == ("Kyoto", "eos", True)
    assert trace.constraint.source == '["Tokyo", "Kyoto", "Osaka"]'
    assert trace.prompt.text == "The capital of Japan is"
    first = trace.steps[0]
    assert (first.allowed_count, int(first.mask.sum()), len(first.mask)) == (5, 5, 49152)
    assert first.allowed_mass == pytest.approx(9.26e-6, rel=0.01)
    assert first.top_masked[0].token_bytes == b" Tokyo"
    assert (trace.steps[-1].only_end, trace.steps[-1].chosen.special_name) == (True, "<|im_end|>")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_run_that_an_editor_saved_again_opens(tmp_path, encoding):
    text = json.dumps(json.loads(SAMPLE.read_text()), indent=2).replace("\n", "\r\n")
    (tmp_path / "run.json").write_bytes(text.encode(encoding))
    assert pg.load_trace(tmp_path / "run.json") == pg.load_trace(SAMPLE)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda run: run.update(version=2), "version 2"),
        (lambda run: run.pop("format"), "not a saved run"),
        (lambda run: run["steps"][0].pop("chosen"), "steps.0.chosen"),
        (lambda run: run["steps"][0].update(mask=99), "mask of step 0"),
        (lambda run: run["steps"][0].update(mask=1), "does not agree with its mask"),
        (lambda run: run["steps"][0]["chosen"].update(hex="x"), "damaged"),
        (lambda run: run["masks"].insert(0, "AAAA"), "damaged"),
        (lambda run: run["model"].update(vocabulary_size=8), "not as wide"),
        (lambda run: run["sampling"].update(top_p=7), "top_p"),
        (lambda run: run["steps"][0].update(replaced=[10**9]), "vocabulary lacks"),
        (lambda run: run["steps"][0]["seconds"].update(shared_by=0), "shared_by"),
        (lambda run: run["steps"][0]["seconds"].update(forward=-5), "forward"),
    ],
)
def test_a_damaged_run_says_what_is_wrong(tmp_path, damage, words):
    run = json.loads(SAMPLE.read_text())
    damage(run)
    (tmp_path / "run.json").write_text(json.dumps(run))
    with pytest.raises(pg.TraceError, match=words):
        pg.load_trace(tmp_path / "run.json")


def places_of_numbers(value):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value[:1]):
            if type(inner) in (int, float):
                yield value, key
            yield from places_of_numbers(inner)


@pytest.mark.parametrize("sample", ["run-v1.json", "run-v1-remote.json"])
@pytest.mark.parametrize("number", [float("nan"), float("inf")])
def test_no_number_of_a_run_may_be_nan_or_infinite(tmp_path, sample, number):
    run = json.loads((DATA / sample).read_text())
    places = list(places_of_numbers(run))
    assert len(places) > 15
    for holder, key in places:
        sound, holder[key] = holder[key], number
        (tmp_path / "run.json").write_text(json.dumps(run))
        with pytest.raises(pg.TraceError):
            pg.load_trace(tmp_path / "run.json")
        holder[key] = sound


def test_files_that_cannot_be_read_or_written_get_a_message(tiny, tmp_path):
    (tmp_path / "half.json").write_text(SAMPLE.read_text()[:500])
    with pytest.raises(pg.TraceError, match="cut short"):
        pg.load_trace(tmp_path / "half.json")
    with pytest.raises(pg.TraceError, match="No such file"):
        pg.load_trace(tmp_path / "none.json")
    with pytest.raises(pg.TraceError, match="cannot be saved"):
        pg.Session(tiny, None, prompt="a").save(tmp_path / "none" / "run.json")
