"""The explore page's server. It listens on loopback and answers only its own page."""

import json
import secrets
import socket
from collections.abc import Awaitable, Callable
from typing import Any

import uvicorn
from PIL import Image
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from sparsight._core.checks import INCONSISTENT
from sparsight.report.templating import render

MAX_QUESTION_BYTES, MAX_UPLOAD_BYTES = 4 << 20, 128 << 20
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; connect-src 'self'; frame-ancestors 'none'"


def _is_foreign(request: Request) -> bool:
    """Another site's page may reach loopback by its address or by a name that it rebinds; the headers tell."""
    host = request.headers.get("host", "")
    own_origin = f"http://{host}"
    return (
        host.partition(":")[0] not in ("127.0.0.1", "localhost")
        or request.headers.get("origin", own_origin) != own_origin
    )


def _explorer_for(model: Any) -> Any:
    if model._kind == "ObjectModel":
        from sparsight.report.explore.objects import ObjectsExplorer

        return ObjectsExplorer(model)
    if model._kind in ("CauseModel", "BinaryMaximalCauses"):
        from sparsight.report.explore.causes import CausesExplorer

        return CausesExplorer(model)
    raise ValueError(f"There is a page for object and causes models, not for a {model._kind}. Try 'sparsight report'.")


def make_app(model: Any, title: str) -> Starlette:
    explorer = _explorer_for(model)
    explorer.warm_up()  # so that the visitor does not wait for kernels to load
    # The page sends the token back, so a tab left open from another run on this port gets no answers from this model.
    nonce, token = secrets.token_urlsafe(), secrets.token_urlsafe()
    described = explorer.describe() | {"max_upload_bytes": MAX_UPLOAD_BYTES}
    html = render(explorer.template, title=title, kind=model._kind, model=described, nonce=nonce, token=token)
    forbidden = PlainTextResponse("This server answers only its own page.", 403)

    async def page(request: Request) -> Response:
        headers = {"Content-Security-Policy": f"{_POLICY}; script-src 'nonce-{nonce}'", "Cache-Control": "no-store"}
        return forbidden if _is_foreign(request) else HTMLResponse(html.encode(errors="replace"), headers=headers)

    def posted(work: Callable[[Request, bytes], object], max_bytes: int) -> Callable[[Request], Awaitable[Response]]:
        async def respond(request: Request) -> Response:
            if _is_foreign(request):
                return forbidden
            body = bytearray()
            async for chunk in request.stream():
                body += chunk
                if len(body) > max_bytes:
                    return PlainTextResponse(f"A request may have at most {max_bytes >> 20} MB.", 413)
            if request.headers.get("x-served-as") != token:
                return PlainTextResponse(
                    "This page is out of date: the server has restarted, perhaps with another model.", 409
                )
            try:
                return JSONResponse(await run_in_threadpool(work, request, bytes(body)))
            except (*INCONSISTENT, OSError, ImportError, RecursionError, Image.DecompressionBombError) as error:
                return PlainTextResponse(str(error) if type(error) is ValueError else f"Not understood: {error}", 400)

        return respond

    answer = posted(lambda _, body: explorer.answer(json.loads(body)), MAX_QUESTION_BYTES)
    routes = [Route("/", page), Route("/answer", answer, methods=["POST"])]
    if hasattr(explorer, "upload"):
        upload = posted(lambda request, body: explorer.upload(request.query_params["name"], body), MAX_UPLOAD_BYTES)
        routes.append(Route("/upload", upload, methods=["POST"]))
    return Starlette(routes=routes)


def listen(port: int) -> socket.socket:
    """A socket on loopback. Port 0 takes any that is free."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise ValueError(f"Cannot listen on port {port}: {error}. Choose another with --port.") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a reply's body waits 40 ms behind its headers
    return listener


def make_server(app: Starlette) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1))
