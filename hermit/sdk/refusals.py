"""Reading a platform's refusal, and classing it by its code."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from hermit.sdk.errors import ChannelError, MarkupRefused, Refused, RetryLater, Unreadable
from hermit.sdk.http import HttpResponse
from hermit.sdk.pace import RateLimited


class ApiError(Refused):
    """For callers that work around some of the platform's codes or statuses."""

    def __init__(self, message: str, code: Any, status: int) -> None:
        super().__init__(message)
        self.code, self.status = code, status


class ignoring:
    """Like `suppress`, for an `ApiError` with one of these codes or statuses."""

    def __init__(self, *codes: int | str) -> None:
        self._codes = codes

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        codes = self._codes
        return isinstance(error, ApiError) and (error.code in codes or error.status in codes)


class _BadMarkup(ApiError, MarkupRefused):
    pass


@dataclass(frozen=True, kw_only=True)
class ErrorCodes:
    """A platform's codes and HTTP statuses, by what to do next. The rest are refusals."""

    rate_limits: Collection[int | str] = ()
    temporary: Collection[int | str] = ()
    may_have_worked: Collection[int | str] = ()
    bad_markup: Collection[int | str] = ()
    advice: Mapping[int | str, str] = field(default_factory=dict)

    def error(self, said: str, code: Any, status: int, wait: float | None = None) -> ChannelError:
        if code in self.rate_limits or status in self.rate_limits:
            return RateLimited(said, retry_after=wait)
        if code in self.temporary or status in self.temporary:
            return RetryLater(said, retry_after=wait)
        if code in self.may_have_worked or status in self.may_have_worked:
            return RetryLater(said, retry_after=wait, outcome_unknown=True)
        advice = self.advice.get(code) or self.advice.get(status, "")
        kind = _BadMarkup if code in self.bad_markup else ApiError
        return kind(f"{said} {advice}".strip(), code, status)


def error_body(response: HttpResponse) -> dict[str, Any]:
    """Empty unless it is a JSON object: a proxy or a firewall may have answered with a page."""
    try:
        body = response.json()
    except Unreadable:
        return {}
    return body if isinstance(body, dict) else {}
