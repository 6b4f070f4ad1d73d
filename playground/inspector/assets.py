"""The renderer's files, for the hosts that serve or embed them."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

import jinja2

STATIC = Path(__file__).parent / "static"
PLOTLY = Path(str(files("plotly") / "package_data" / "plotly.min.js"))
_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(STATIC.with_name("templates")), autoescape=True
)
template = _TEMPLATES.get_template


def markup() -> str:
    return (STATIC / "layout.html").read_text(encoding="utf-8")


def stylesheet() -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(STATIC.glob("*.css")))


def renderer() -> dict[str, object]:
    """All of it, for `install` in `adapters/linker.js`."""
    return {"markup": markup(), "stylesheet": stylesheet(), "modules": modules()}


def host_script(name: str) -> str:
    folder = STATIC.with_name("adapters")
    return "\n".join((folder / part).read_text(encoding="utf-8") for part in ("linker.js", name))


def modules() -> dict[str, str]:
    """Each ES module's source by its path, for a host that has no server to import from."""
    return {
        path.relative_to(STATIC).as_posix(): path.read_text(encoding="utf-8")
        for path in sorted(STATIC.rglob("*.js"))
    }
