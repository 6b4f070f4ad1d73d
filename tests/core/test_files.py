import os
import tempfile
import threading
from pathlib import Path

import pytest

import playground as pg
from playground.core.files import write_file


@pytest.fixture(params=["save", "export_html"])
def write(request, tiny):
    session = pg.Session(tiny, pg.Choice(["ab"]), prompt="a")
    session.run()
    return session.save if request.param == "save" else lambda path: pg.export_html(session, path)


def test_a_link_is_written_through_and_the_file_keeps_its_mode(write, tmp_path):
    target, link = tmp_path / "private", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o600)
    link.symlink_to(target)
    write(link)
    assert (link.is_symlink(), target.stat().st_mode & 0o777) == (True, 0o600)
    assert target.read_text("utf-8") != "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "private"]


def test_a_pipe_is_written_to(write, tmp_path):
    pipe, read = tmp_path / "pipe", []
    os.mkfifo(pipe)
    reader = threading.Thread(target=lambda: read.append(pipe.read_bytes()), daemon=True)
    reader.start()
    write(pipe)
    reader.join(10)
    assert pipe.is_fifo()
    assert len(read[0]) > 1000


def test_a_write_that_fails_half_way_leaves_the_old_file(write, tmp_path, monkeypatch):
    def fill_the_disk(path, data):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "run").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(pg.TraceError, match="No space left"):
        write(tmp_path / "run")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("run", "old")]


def test_a_loop_of_links_is_an_error_and_stays(write, tmp_path):
    loop = tmp_path / "loop"
    loop.symlink_to(loop)
    with pytest.raises(pg.TraceError, match="symbolic links"):
        write(loop)
    assert loop.is_symlink()


def test_a_read_only_file_is_not_replaced():
    user = os.geteuid()
    os.seteuid(user or 65534)  # Root may write to any file.
    try:
        with tempfile.TemporaryDirectory() as folder:
            kept = Path(folder, "kept")
            kept.write_text("old")
            kept.chmod(0o444)
            with pytest.raises(PermissionError):
                write_file(kept, b"new")
            assert kept.read_text() == "old"
    finally:
        os.seteuid(user)
