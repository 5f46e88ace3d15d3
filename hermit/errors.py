"""Why a request was refused, in a form that REST, the panel and the CLI all show."""

import hashlib

Consent = bool | str
"""True agrees to whatever is asked. An `Unconfirmed`'s token agrees to that question alone."""


class Problem(Exception):
    status = 400
    code = "validation_error"

    def __init__(self, message: str, *, field: str | None = None) -> None:
        super().__init__(f"{field}: {message}" if field else message)
        self.message = message
        self.field = field

    def as_json(self) -> dict[str, dict[str, str]]:
        named = {"field": self.field} if self.field else {}
        return {"error": {"code": self.code, "message": str(self), **named}}


class Invalid(Problem):
    pass


class Unauthorized(Problem):
    status = 401
    code = "unauthorized"


class Forbidden(Problem):
    status = 403
    code = "forbidden"


class NotFound(Problem):
    status = 404
    code = "not_found"


class WrongMethod(Problem):
    status = 405
    code = "method_not_allowed"


class Conflict(Problem):
    status = 409
    code = "conflict"


class Unconfirmed(Conflict):
    """Nothing was done, because the action has a consequence that the caller must agree to."""

    def __init__(self, consequence: str, *, verb: str, token: str) -> None:
        super().__init__(consequence)
        self.verb = verb
        self.token = token

    def as_json(self) -> dict[str, dict[str, str]]:
        message = f"{self.message} To go ahead, repeat the request with ?confirm=true."
        return {"error": {"code": self.code, "message": message, "field": "confirm"}}


class TooLarge(Problem):
    status = 413
    code = "too_large"


class Broken(Problem):
    status = 500
    code = "internal_error"


class Unavailable(Problem):
    status = 503
    code = "unavailable"


def require_consent(confirmed: Consent, *, about: str, consequence: str, verb: str) -> None:
    """`about` identifies the question, so that a yes to one is not taken for a yes to another."""
    token = hashlib.sha256(about.encode(errors="replace")).hexdigest()[:16]
    if confirmed not in (True, token):
        raise Unconfirmed(consequence, verb=verb, token=token)
