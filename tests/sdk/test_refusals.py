import pytest

from hermit.sdk import (
    ApiError,
    ErrorCodes,
    HttpResponse,
    MarkupRefused,
    Refused,
    RetryLater,
    error_body,
    ignoring,
)

CODES = ErrorCodes(
    temporary={"slow_down", 429},
    may_have_worked={"crashed", 502},
    bad_markup={"bad_html"},
    advice={"no_chat": "Invite the bot.", "crashed": "Never shown.", 413: "Send less."},
)


@pytest.mark.parametrize(
    ("code", "status", "unknown"),
    [
        ("slow_down", 200, False),
        ("no_chat", 429, False),
        ("slow_down", 502, False),
        ("crashed", 200, True),
        (None, 502, True),
    ],
)
def test_a_code_or_a_status_means_later(code, status, unknown):
    error = CODES.error("No.", code, status, wait=3)
    assert isinstance(error, RetryLater)
    assert (str(error), error.retry_after, error.outcome_unknown) == ("No.", 3, unknown)


@pytest.mark.parametrize(
    ("code", "status", "text"),
    [
        ("no_chat", 413, "No. Invite the bot."),
        (None, 413, "No. Send less."),
        ("unheard_of", 400, "No."),
        ("bad_html", 400, "No."),
    ],
)
def test_the_rest_are_refusals_with_their_advice(code, status, text):
    error = CODES.error("No.", code, status)
    assert isinstance(error, ApiError) and isinstance(error, Refused)
    assert (str(error), error.code, error.status) == (text, code, status)
    assert isinstance(error, MarkupRefused) == (code == "bad_html")


def test_an_error_body_is_read_without_a_content_type():
    assert error_body(HttpResponse(400, {}, b'{"code": 7}')) == {"code": 7}


@pytest.mark.parametrize("body", [b"", b"<h1>Bad Gateway</h1>", b'{"code":', b"[1]", b"\xff"])
def test_any_other_body_is_empty(body):
    assert error_body(HttpResponse(502, {"Content-Type": "application/json"}, body)) == {}


def test_only_the_named_codes_and_statuses_are_ignored():
    for error in (ApiError("No.", "gone", 400), ApiError("No.", "other", 404)):
        with ignoring("gone", 404):
            raise error
    for error in (ApiError("No.", "other", 400), Refused("No.")):
        with pytest.raises(type(error)), ignoring("gone", 404):
            raise error
