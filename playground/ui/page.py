"""The Gradio host, mounted on a FastAPI app."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import FastAPI
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles

from playground.ui.shelf import Shelf
from playground.ui.tabs import Tabs
from playground.views import assets

_HERE = Path(__file__).parent


def create_app(shelf: Shelf) -> FastAPI:
    """The page at `/`. Other routes go before `mount_gradio_app`, which takes every path left."""
    tabs = Tabs(shelf)
    app = FastAPI(title="Decoding Playground", docs_url=None, redoc_url=None)

    @app.get("/playground/plotly.min.js", include_in_schema=False)
    def plotly() -> FileResponse:
        return FileResponse(assets.PLOTLY)

    @app.get("/playground/style.css", include_in_schema=False)
    def style() -> Response:
        return Response(assets.stylesheet() + _read("page.css"), media_type="text/css")

    @app.post("/playground/close/{tab}", include_in_schema=False, status_code=204)
    def close(tab: str) -> None:
        tabs.close(tab)

    app.mount("/playground", _Modules(directory=assets.STATIC))
    mounted: FastAPI = gr.mount_gradio_app(
        app,
        _blocks(tabs),
        path="/",
        # The default theme fetches its fonts from another host.
        theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        head=_read("head.html"),
        favicon_path=str(_HERE / "favicon.svg"),
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        enable_monitoring=False,
        max_file_size="1mb",
    )
    return mounted


def _blocks(tabs: Tabs) -> gr.Blocks:
    def answer(message: dict[str, Any]) -> str:
        return tabs.controller(str(message.get("tab"))).answer(message.get("request", ""))

    with gr.Blocks(title="Decoding Playground", analytics_enabled=False, fill_width=True) as blocks:
        gr.HTML(
            html_template=assets.markup(),
            js_on_load=_read("page.js"),
            server_functions=[answer],
            apply_default_css=False,
        )
    page: gr.Blocks = blocks
    return page


class _Modules(StaticFiles):
    """Has the browser ask again each time, so that an upgrade never mixes old and new modules."""

    def file_response(self, *args: Any, **options: Any) -> Response:
        response = super().file_response(*args, **options)
        response.headers["Cache-Control"] = "no-cache"
        return response


def _read(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8")
