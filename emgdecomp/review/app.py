"""The page and its requests, open only to whoever holds the printed address."""

import mimetypes
import re
import secrets
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from filelock import Timeout
from pydantic_core import to_json

from emgdecomp.errors import InputError
from emgdecomp.review.messages import Blindness, Edit, View
from emgdecomp.review.state import ConflictError, NotReadYetError, ReviewState

STATIC = Path(__file__).parent / "static"
# Any port: at the near end of an SSH tunnel it need not be ours.
LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

# The Windows registry may call scripts plain text, which browsers refuse to run as modules.
mimetypes.add_type("text/javascript", ".js")


def create_app(review: ReviewState, token: str) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.middleware("http")
    async def guard(request: Request, answer: Callable[[Request], Awaitable[Response]]) -> Response:
        refusal = _refusal(request, token)
        response = _error(403, refusal) if refusal else await answer(request)
        response.headers.update(HEADERS)
        return response

    @app.get("/")
    def page() -> Response:
        return FileResponse(STATIC / "index.html")

    @app.get("/api/session")
    def session() -> Response:
        return _json(review.session())

    @app.get("/api/index")
    def index(participant: str) -> Response:
        return _json(review.index(participant))

    @app.get("/api/overview")
    def overview(participant: str) -> Response:
        return _json(review.participant(participant).overview())

    @app.get("/api/advice")
    def advice(participant: str = "") -> Response:
        return _json(review.advice(participant))

    @app.get("/api/trial")
    def trial(participant: str, trial: int) -> Response:
        return _json(review.trial(participant, trial))

    @app.put("/api/trial")
    def save(edit: Edit) -> Response:
        return _json(review.save(edit))

    @app.put("/api/blind")
    def blind(blindness: Blindness) -> None:
        review.set_blind(blindness.blind)

    @app.put("/api/view")
    def view(view: View) -> None:
        review.remember(view)

    for kind in (ConflictError, NotReadYetError, InputError, RequestValidationError, OSError):
        app.add_exception_handler(kind, _explain)
    return app


def _refusal(request: Request, token: str) -> str:
    host = request.headers.get("host", "")
    if not LOOPBACK.fullmatch(host):
        return "Only 127.0.0.1 and localhost are served. From elsewhere, use an SSH tunnel."
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return "Requests from other pages are refused."
    bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
    given = request.query_params.get("token", bearer)
    # Scripts and styles hold no data, and a browser cannot attach a token to them.
    public = request.scope["path"].startswith("/static/")
    if not public and not secrets.compare_digest(given.encode(), token.encode()):
        return "Open the address that `emgdecomp review` printed. It changes with each start."
    return ""


def _explain(request: Request, error: Exception) -> Response:
    match error:
        case ConflictError():
            return _error(409, str(error), state=error.state)
        case RequestValidationError():
            problem = error.errors()[0]
            return _error(422, f"{problem['loc'][-1]}: {problem['msg']}.")
        case NotReadYetError():
            return _error(503, str(error))
        case Timeout():
            return _error(503, "Another program is holding the corrections folder.")
        case OSError():
            where = f" ({error.filename})" if error.filename else ""
            return _error(507, f"{error.strerror}{where}. Check the disk and its permissions.")
    return _error(400, str(error))


def _error(status: int, detail: str, **more: Any) -> Response:
    return _json({"detail": detail, **more}, status)


def _json(content: Any, status: int = 200) -> Response:
    """Several times faster than FastAPI's own encoding of a participant's thousands of trials."""
    return Response(to_json(content, inf_nan_mode="null"), status, media_type="application/json")
