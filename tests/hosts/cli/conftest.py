import io
import json
import sys
from types import SimpleNamespace

import pytest

from playground.hosts.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def command(*words, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exit:
            main(list(map(str, words)))
        out, err = capsys.readouterr()
        data = json.loads(out) if "--json" in words else None
        return SimpleNamespace(code=exit.value.code, out=out, err=err, data=data)

    return command
