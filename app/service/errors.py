"""How errors become replies: a status and one line."""

import json
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from ...kg.errors import InputError, KbgroundError, LimitError, UnavailableError
from .limits import UPLOAD_PATHS

_RETRY_SECONDS = 1


class Problem(BaseModel):
    detail: str


PROBLEMS = {
    400: "The body cannot be parsed, or the Host header is not allowed.",
    401: "The API token is missing or wrong.",
    403: "The request comes from another site's page.",
    413: "The input is past a limit of size.",
    422: "The input is refused.",
    429: "The queue is full. Try again after Retry-After seconds.",
    503: "The knowledge base cannot be reached. Try again after Retry-After seconds.",
}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    # Escaped to ASCII, as a message may quote text that is not valid Unicode.
    reply = Response(json.dumps({"detail": detail}), status, headers, "application/json")
    if status in (429, 503):
        reply.headers["Retry-After"] = str(_RETRY_SECONDS)
    return reply


async def _explain(request: Request, error: Exception) -> Response:
    match error:
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            return problem(422, _first_mistake(request, error))
        case LimitError():
            return problem(413, str(error))
        case InputError():
            return problem(422, str(error))
        case UnavailableError():
            return problem(503, str(error))
        case KbgroundError():
            return problem(500, str(error))
    return problem(500, "the service failed on this request; its log says why")


def _first_mistake(request: Request, error: RequestValidationError) -> str:
    """FastAPI's own reply would echo the input, whatever its size."""
    mistake = error.errors()[0]
    if request.scope["path"].startswith(UPLOAD_PATHS) and "json" in request.headers.get("content-type", ""):
        return "send this as a multipart form, not as JSON (with curl: -F photo=@FILE)"
    if mistake["type"] == "json_invalid":
        return f"the body is not valid JSON: {mistake['ctx']['error']}"
    if isinstance(mistake["input"], bytes):
        return "send the body as JSON, with the header Content-Type: application/json"
    where, *fields = mistake["loc"]
    return f"{fields[0] if fields else where}: {mistake['msg'].removeprefix('Value error, ')}"


def explain_errors(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, KbgroundError, Exception):
        app.add_exception_handler(kind, _explain)
