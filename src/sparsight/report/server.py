"""The explore page's server. It listens on loopback and answers only its own page."""

import json
import secrets
import socket
from typing import Any

import uvicorn
from PIL import Image
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from sparsight.report.explorers import CausesExplorer, ObjectsExplorer
from sparsight.report.templating import render

MAX_UPLOAD_BYTES = 2 << 20
_EXPLORERS: dict[str, Any] = {"ObjectModel": ObjectsExplorer, "BinaryMaximalCauses": CausesExplorer}
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; connect-src 'self'; frame-ancestors 'none'"


def _is_foreign(request: Request) -> bool:
    """Another site's page may reach loopback by its address or by a name that it rebinds; the headers tell."""
    host = request.headers.get("host", "")
    own_origin = f"http://{host}"
    return (
        host.partition(":")[0] not in ("127.0.0.1", "localhost")
        or request.headers.get("origin", own_origin) != own_origin
    )


def make_app(model: Any, title: str) -> Starlette:
    kind = model._kind
    if kind not in _EXPLORERS:
        raise ValueError(f"There is a page for object and causes models, not for a {kind}. Try 'sparsight report'.")
    explorer = _EXPLORERS[kind](model)
    explorer.answer(explorer.first_question())  # so that the visitor does not wait for kernels to load
    nonce = secrets.token_urlsafe()
    html = render(explorer.template, title=title, kind=kind, model=explorer.describe(), nonce=nonce)
    forbidden = PlainTextResponse("This server answers only its own page.", 403)

    async def page(request: Request) -> Response:
        headers = {"Content-Security-Policy": f"{_POLICY}; script-src 'nonce-{nonce}'", "Cache-Control": "no-store"}
        return forbidden if _is_foreign(request) else HTMLResponse(html.encode(errors="replace"), headers=headers)

    async def answer(request: Request) -> Response:
        if _is_foreign(request):
            return forbidden
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_UPLOAD_BYTES:
                return PlainTextResponse(f"A request may have at most {MAX_UPLOAD_BYTES >> 20} MB.", 413)
        try:
            return JSONResponse(await run_in_threadpool(explorer.answer, json.loads(body)))
        except (
            ValueError,
            KeyError,
            TypeError,
            AttributeError,
            OSError,
            RecursionError,
            Image.DecompressionBombError,
        ) as error:
            return PlainTextResponse(f"The request was not understood: {error}", 400)

    return Starlette(routes=[Route("/", page), Route("/answer", answer, methods=["POST"])])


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
