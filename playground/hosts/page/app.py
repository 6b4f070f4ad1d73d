"""The FastAPI app: the Gradio page, the routes that it uses, and the HTTP API."""

import re
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import FastAPI, Request
from fastapi.middleware import Middleware
from fastapi.responses import FileResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from playground.hosts.api.routes import api_router
from playground.hosts.page.tabs import page_router
from playground.hosts.server.access import AccessMiddleware, AccessPolicy
from playground.hosts.server.errors import HttpError
from playground.hosts.server.scheduler import Scheduler
from playground.inspector import assets
from playground.inspector.model_registry import ModelRegistry

_HERE = Path(__file__).parent
_GRADIO_FILES = re.compile(r"/|/config|/theme\.css|/favicon\.ico|/(assets|static|svelte)/.+")


def create_app(registry: ModelRegistry, access: AccessPolicy | None = None) -> FastAPI:
    app = FastAPI(title="Decoding Playground", openapi_url=None)
    scheduler = Scheduler()
    app.add_middleware(AccessMiddleware, access=access or AccessPolicy())
    app.include_router(api_router(registry, scheduler))
    app.include_router(page_router(registry, scheduler))

    @app.exception_handler(HttpError)
    async def refuse(request: Request, refusal: HttpError) -> Response:
        return refusal.response()

    @app.exception_handler(ClientDisconnect)
    async def end_quietly(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=499)  # nginx's code for a client that has gone.

    @app.get("/playground/plotly.min.js", include_in_schema=False)
    def plotly() -> FileResponse:
        return FileResponse(assets.PLOTLY)

    @app.get("/playground/style.css", include_in_schema=False)
    def style() -> Response:
        return Response(assets.stylesheet() + _read("page.css"), media_type="text/css")

    app.mount("/playground", _RevalidatedFiles(directory=assets.STATIC))
    # Gradio is mounted last, since it takes every path that is left.
    mounted: FastAPI = gr.mount_gradio_app(
        app,
        _blocks(),
        path="/",
        # The default theme fetches its fonts from another host.
        theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
        head=_read("head.html"),
        favicon_path=str(_HERE / "favicon.svg"),
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        enable_monitoring=False,
        app_kwargs={"middleware": [Middleware(_GradioFilesOnly)]},
    )
    return mounted


def _blocks() -> gr.Blocks:
    """Gradio's part is one HTML component, in which `page.js` starts the renderer."""
    blocks = gr.Blocks(title="Decoding Playground", analytics_enabled=False, fill_width=True)
    with blocks:
        gr.HTML(html_template=assets.markup(), js_on_load=_read("page.js"), apply_default_css=False)
    return blocks


class _GradioFilesOnly:
    """Gradio serves the page's shell. Its routes for uploads, files and proxying are closed."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] in ("GET", "HEAD") and _GRADIO_FILES.fullmatch(scope["path"]):
            await self._app({**scope, "query_string": b""}, receive, send)
        else:
            await HttpError("There is no such route.", None, 404).response()(scope, receive, send)


class _RevalidatedFiles(StaticFiles):
    """The browser checks its cached copy each time, so an upgrade never mixes two versions."""

    def file_response(self, *args: Any, **options: Any) -> Response:
        response = super().file_response(*args, **options)
        response.headers["Cache-Control"] = "no-cache"
        return response


def _read(name: str) -> str:
    return (_HERE / name).read_text(encoding="utf-8")
