"""Every Python snippet in the manual runs."""

import re
from pathlib import Path

import pytest

import playground as pg

ROOT = Path(__file__).parents[1]
SNIPPETS = {
    f"{path.name}:{number}": code
    for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", path.read_text("utf-8"), re.S))
    if code.startswith("import ") and "base_url=" not in code  # tests/remote runs that one.
}


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_prints_what_its_comments_say(name, smol, gpt2, monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(pg, "load_model", {smol.name: smol, gpt2.name: gpt2}.__getitem__)
    monkeypatch.chdir(tmp_path)
    exec(SNIPPETS[name], {"__name__": "snippet"})
    printed = capsys.readouterr().out
    for promised in re.findall(r"^print\(.*\) +# (.*?)(?:;? ?….*)?$", SNIPPETS[name], re.M):
        assert promised in printed


def test_every_public_name_is_in_the_manual():
    manual = "".join(path.read_text("utf-8") for path in ROOT.glob("docs/*.md"))
    assert [name for name in pg.__all__ if name not in manual or not hasattr(pg, name)] == []
