"""Install the package as a user would, in a new environment outside the checkout.

To be quick, that environment borrows its dependencies from this one.
"""

import os
import shutil
import site
import subprocess
import venv
from pathlib import Path

ROOT = Path(__file__).parents[1]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def files_in(folder):
    found = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix() for path in found if path.is_file()}


def copy_source(folder):
    """The source as it is now, committed or not, without what an earlier build left behind."""
    shutil.copytree(ROOT / "playground", folder / "playground")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def install(requirement, home):
    venv.create(home, symlinks=True)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    options = (
        "--no-deps",
        "--no-index",
        "--no-compile",
        "--no-build-isolation",
        "--ignore-installed",
    )
    run(home / "bin/python", "-m", "pip", "install", *options, requirement, cwd=home)
    return home
