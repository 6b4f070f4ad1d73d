import pytest

import playground as pg


def test_what_cannot_be_exported_is_named(tiny, tmp_path):
    session = pg.Session(tiny, None, prompt="x")
    with pytest.raises(pg.InputError, match="no steps"):
        pg.export_html(session, tmp_path / "run.html")
    session.step()
    with pytest.raises(pg.TraceError, match="No such file or directory"):
        pg.export_html(session, tmp_path / "absent" / "run.html")
    with pytest.raises(pg.InputError, match="str is not a run"):
        pg.export_html("run.json", tmp_path / "run.html")
