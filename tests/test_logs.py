import cProfile
import json
import logging
import pstats
import sys
from urllib.parse import quote, quote_plus
from uuid import uuid4

import pytest

from hermit import logs
from hermit.sdk import RetryLater
from hermit.sdk.http import HttpResponse


def record(message, **extra):
    return logging.makeLogRecord({"msg": message, "levelname": "INFO", **extra})


def test_secrets_are_scrubbed_from_messages_and_tracebacks():
    secret = "123:" + "log-secret"
    logs.protect([secret, "http://user:proxy-password@127.0.0.1:1"])
    try:
        raise OSError(f"GET /bot{secret}/x")
    except OSError:
        entry = record("123%3Alog-secret and proxy-password", exc_info=sys.exc_info())
    for style in ("", "json"):
        line = logs.Formatter(style).format(entry)
        assert "log-secret" not in line.replace('"log-secret"', "")
        assert "proxy-password" not in line
        assert "/bot[secret]/x" in line


def test_users_text_cannot_start_a_log_line():
    entry = record("name\nERROR forged \x1b[2J", turn=7)
    assert logs.Formatter().format(entry).endswith("name\\nERROR forged \\x1b[2J turn=7")
    assert json.loads(logs.Formatter("json").format(entry))["turn"] == "7"


def test_a_secret_is_known_in_the_forms_that_errors_print():
    key = "first-line-of-key\nsecond-line-of-key"
    logs.protect([key, "http://user:p%40ssword-x@127.0.0.1:1"])
    assert logs.describe(f"{key!r} p@ssword-x") == "'[secret]' [secret]"


@pytest.mark.parametrize("before", range(150, 200, 7))
def test_shortening_an_error_page_leaves_no_part_of_a_secret(before):
    secret = "4242:cut-" + "k" * 30
    logs.protect([secret])
    page = f"{'x' * before} /bot{secret}/getMe".encode()
    with pytest.raises(RetryLater) as raised:
        HttpResponse(503, {}, page).raise_if_temporary()
    assert "4242" not in logs.describe(raised.value)


def test_most_of_a_secret_is_scrubbed_like_the_whole():
    secret = "half-" + "abcdefghij" * 4
    logs.protect([secret])
    assert logs.describe(f"Refused: {secret:.40}, twice") == "Refused: [secret], twice"


@pytest.mark.parametrize("secret", ["pw", "cat", "4711", "x9-k", "answer", "p ä&s"])
@pytest.mark.parametrize(
    "printed",
    [
        lambda secret: f"535 login failed for bot with {secret}.",
        lambda secret: f"imaps://bot:{quote(secret)}@mail.example",
        lambda secret: f"/in?to={quote_plus('bot:' + secret)}",
        lambda secret: repr(f"PASS\0{secret}\r\n".encode()),
        lambda secret: f"密码{secret}错误",
    ],
)
def test_a_short_or_wordlike_password_is_scrubbed_from_other_peoples_text(secret, printed):
    logs.protect([secret])
    said = logs.describe(printed(secret))
    assert said.count("[secret]") == 1
    assert said.startswith(printed("!").partition("!")[0].partition("%21")[0])


def test_a_short_password_is_not_seen_in_longer_words_and_numbers():
    logs.protect(["cat", "4711"])
    assert logs.describe("Bad certificate on port 47110") == "Bad certificate on port 47110"


def test_our_log_lines_stay_whole_and_scrubbing_twice_changes_nothing():
    logs.protect(["longer", "secret"])
    line = logs.Formatter().format(
        record("Turn 7 is no longer held here. " + logs.describe("PASS secret"))
    )
    assert line.endswith("Turn 7 is no longer held here. PASS [secret]")


def test_a_secret_that_is_cut_by_the_length_limit_leaves_no_part():
    logs.protect([secret := "4242:" + "k" * 30])
    assert logs.describe("x" * 995 + secret) == "x" * 995 + "[secret]"


def test_the_work_does_not_grow_with_the_number_of_secrets():
    def calls():
        with cProfile.Profile() as profile:
            assert logs.describe("No /xoxb-0-ab12/x") == "No /[secret]/x"
        return pstats.Stats(profile).total_calls

    logs.protect(["xoxb-0-ab12"])
    few = calls()
    logs.protect(f"xoxb-{number}-{uuid4().hex}" for number in range(30_000))
    assert calls() <= few
