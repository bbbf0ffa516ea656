"""Who may call the service: checks of Host, Origin and token, made before any body is read."""

import re
import secrets
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Response
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ...kg.errors import InputError
from .errors import problem

TOKEN_VARIABLE = "KBGROUND_API_TOKEN"
_TOKEN = re.compile(r"[!-~]{16,}")
# These hold nothing of the knowledge base. Every other path needs the token.
_PUBLIC = re.compile(r"/|/healthz|/readyz|/docs|/openapi\.json|/static/.*")
_POLICY = (
    "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_SWAGGER_POLICY = f"{_POLICY}; script-src 'self' 'unsafe-inline'; style-src 'self' 'unsafe-inline'"


class Access:
    """`address` is the IP address that the service listens on; `names` are others that it is called by."""

    def __init__(self, address: str, token: str | None = None, names: Iterable[str] = ()) -> None:
        if not token and not ip_address(address).is_loopback:
            raise InputError(
                f"other machines could reach {address}, so set {TOKEN_VARIABLE} first, "
                "for example to the output of `openssl rand -hex 24`"
            )
        if token and not _TOKEN.fullmatch(token):
            raise InputError(f"{TOKEN_VARIABLE} needs 16 or more ASCII characters, and no spaces")
        self.token = token or None
        self._names = {_host_name(name.rpartition("//")[2]) for name in names} - {""}

    def refusal(self, path: str, headers: Headers) -> Response | None:
        host = headers.get("host", "").lower()
        if not self._answers_to(_host_name(host)):
            return problem(400, "the Host header is not allowed; name it with `kbground serve --allow-host`")
        if _PUBLIC.fullmatch(path):
            return None
        if not self._from_own_page(host, headers):
            return problem(403, "requests from other sites' pages are refused")
        if self.token and not _bears(headers.get("authorization", ""), self.token):
            challenge = {"WWW-Authenticate": "Bearer"}
            return problem(401, "send the API token as `Authorization: Bearer TOKEN`", challenge)
        return None

    def _answers_to(self, name: str) -> bool:
        """Another site can point a name of its own at this machine, so only known names pass."""
        try:
            known = ip_address(name).is_loopback or self.token is not None
        except ValueError:
            known = name == "localhost"
        return known or name in self._names

    def _from_own_page(self, host: str, headers: Headers) -> bool:
        if headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return False
        if (origin := headers.get("origin")) is None:
            return True
        # A proxy may rewrite Host, and leave the public name only in Origin.
        page = origin.lower().partition("://")[2]
        return page == host or page in self._names


def _host_name(host: str) -> str:
    """Without the port; empty if it is malformed."""
    try:
        return "" if "@" in host else urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _bears(authorization: str, token: str) -> bool:
    scheme, _, given = authorization.partition(" ")
    return scheme.lower() == "bearer" and secrets.compare_digest(given.strip().encode(), token.encode())


class Guard:
    """Turns away what `access` refuses, and tells browsers to run and load only this service's own files."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_hardened(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(
                    {
                        "Content-Security-Policy": _SWAGGER_POLICY if scope["path"] == "/docs" else _POLICY,
                        "X-Content-Type-Options": "nosniff",
                        "Referrer-Policy": "same-origin",
                        "Cache-Control": "no-cache",
                    }
                )
            await send(message)

        refusal = self._access.refusal(scope["path"], Headers(scope=scope))
        await (refusal or self._app)(scope, receive, send_hardened)
