"""The counts on public schemas, which may only improve. `PUBLIC_CASES` names their folder."""

import ast
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = os.environ.get("PUBLIC_CASES")
pytestmark = pytest.mark.skipif(not FOLDER, reason="PUBLIC_CASES does not name the public cases")


def tallies(name):
    command = [sys.executable, Path(FOLDER, "run_cases.py"), Path(FOLDER, "cases", name)]
    result = subprocess.run([*command, "--walks", "1"], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr  # Nothing invalid, and no crash.
    return map(ast.literal_eval, re.findall("{.*?}", result.stdout.splitlines()[-1]))


def test_real_schemas():
    verdicts, stopped_by = tallies("schemas.jsonl")
    assert verdicts["pass"] >= 290
    assert verdicts["pass"] + verdicts.get("pass (inexact)", 0) >= 293
    assert "refused" not in verdicts
    assert stopped_by["mask"] >= 0.9 * sum(stopped_by.values())
    assert stopped_by.get("end", 0) <= 0.03 * sum(stopped_by.values())


def test_the_json_schema_test_suite():
    verdicts, _ = tallies("schema-test-suite.jsonl")
    assert verdicts["pass"] + verdicts["pass (inexact)"] >= 314
