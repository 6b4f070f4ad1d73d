"""Our own Gradio app: the component as a whole page, the named endpoints and the HTTP API."""

from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import FastAPI, Request
from fastapi.middleware import Middleware
from fastapi.responses import Response
from starlette.requests import ClientDisconnect

from playground.core.errors import InputError
from playground.core.limits import limits
from playground.hosts.api.routes import api_router
from playground.hosts.page.component import GradioPlayground
from playground.hosts.page.endpoints import add_endpoints
from playground.hosts.page.gateway import Gateway
from playground.hosts.page.tabs import TabServer
from playground.hosts.server.access import AccessPolicy
from playground.hosts.server.errors import HttpError
from playground.hosts.server.scheduler import Scheduler
from playground.inspector.model_registry import ModelRegistry


class PlaygroundApp(gr.Blocks):
    """It is served by `asgi_app` or by Gradio's `launch`, and either way behind the `Gateway`."""

    share_url: Any  # The public link, once a tunnel is open. The gateway then answers to its name.

    def __init__(
        self, registry: ModelRegistry, access: AccessPolicy | None = None, root_path: str = ""
    ) -> None:
        super().__init__(title="Decoding Playground", analytics_enabled=False, fill_width=True)
        self.space_id = None  # With an id, Gradio's page would fetch a banner from the Hub.
        self.state_session_capacity = limits.open_runs
        self.launch_options: dict[str, Any] = {"state_session_capacity": limits.open_runs}
        self._access = access or AccessPolicy()
        self._root_path = root_path
        tabs = TabServer(registry)
        self.scheduler = tabs.scheduler
        self.http_api = _http_api(registry, tabs.scheduler)
        with self:
            GradioPlayground(tabs)
            add_endpoints(registry, tabs.scheduler)
        self.queue(max_size=limits.queue_length)

    def asgi_app(self) -> FastAPI:
        app = FastAPI(openapi_url=None, middleware=[self._gateway()])
        mounted: FastAPI = gr.mount_gradio_app(app, self, path="/", **self._settings())
        return mounted

    def launch(self, **options: Any) -> Any:  # type: ignore[override]
        """Takes Gradio's options, but not its login, which would leave the HTTP API open."""
        if options.get("auth") or options.get("auth_dependency"):
            hint = "Set DECODING_PLAYGROUND_PASSWORD before app.py is imported. It guards both."
            raise InputError("Gradio's login would guard the page and not the HTTP API.", hint=hint)
        self._root_path = (options.pop("root_path", None) or self._root_path).rstrip("/")
        app_kwargs = options.pop("app_kwargs", None) or {}
        middleware = [self._gateway(), *app_kwargs.get("middleware", ())]
        options = self._settings() | self.launch_options | options
        return super().launch(**options, app_kwargs=app_kwargs | {"middleware": middleware})

    def _gateway(self) -> Middleware:
        return Middleware(Gateway, demo=self, access=self._access, root_path=self._root_path)

    def _settings(self) -> dict[str, Any]:
        return {
            # The default theme fetches its fonts from another host.
            "theme": gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"]),
            "favicon_path": str(Path(__file__).with_name("favicon.svg")),
            "root_path": self._root_path,
            "footer_links": [],
            "show_error": False,
            # A Space would turn some of these on.
            **dict.fromkeys(("run_history", "enable_monitoring", "ssr_mode"), False),
            **dict.fromkeys(("mcp_server", "pwa"), False),
        }


def _http_api(registry: ModelRegistry, scheduler: Scheduler) -> FastAPI:
    api = FastAPI(openapi_url=None)
    api.include_router(api_router(registry, scheduler))

    @api.exception_handler(HttpError)
    async def refuse(request: Request, refusal: HttpError) -> Response:
        return refusal.response()

    @api.exception_handler(ClientDisconnect)
    async def end_quietly(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=499)  # nginx's code for a client that has gone.

    return api
