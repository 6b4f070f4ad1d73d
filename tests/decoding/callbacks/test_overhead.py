import playground as pg
from playground.constraints.json_prefix import JsonPrefix
from playground.models import clock

ROWS = {"type": "array", "items": {"type": "integer"}, "minItems": 12, "maxItems": 12}


def test_each_byte_is_read_once_as_overhead_and_the_callbacks_time_is_none(tiny, monkeypatch):
    """On this clock, reading a byte of JSON takes 1 s, and the callback 1,000."""
    now, after = [0.0], JsonPrefix.after

    def read(prefix, data, *listeners):
        now[0] += len(data)
        return after(prefix, data, *listeners)

    def callback(state):
        now[0] += 1000
        return 77

    monkeypatch.setattr(clock, "now", lambda device=None: now[0])
    monkeypatch.setattr(JsonPrefix, "after", read)
    schema = pg.JsonSchema(ROWS, "compact")
    session = pg.Session(tiny, schema, prompt="go", callbacks={"$[*]": callback})
    assert session.run() == f"[{','.join(['77'] * 12)}]"
    overheads = [step.timing.overhead for step in session.steps]
    assert sum(overheads) == now[0] - 12_000
    assert max(overheads) <= 2  # The token that asked the callback, and the one that replaced it.
