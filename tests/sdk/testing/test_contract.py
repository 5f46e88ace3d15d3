import pytest

from hermit.sdk.testing import Harness, harness
from hermit.sdk.testing.contract import ConnectionContract, RequestReplyContract, WebhookContract
from tests.sdk.testing.samples import Hooks, Platform, manifest_for


class TestWebhook(Hooks, WebhookContract):
    manifest = manifest_for("webhook")


class TestRequestReply(Hooks, RequestReplyContract):
    manifest = manifest_for("ask")


class TestConnection(Hooks, ConnectionContract):
    manifest = manifest_for("connect")


class TestNoIds(Hooks, ConnectionContract):
    manifest = manifest_for("connect", "fresh ids")
    redelivers = False


SUITES = {
    "webhook": TestWebhook,
    "ask": TestRequestReply,
    "connect": TestConnection,
    "no ids": TestNoIds,
}
CAUGHT_BY_WAITING = {
    "webhook": ("one id", "sends nothing", "always appends", "edits nothing", "drops plain text"),
    "connect": ("trusts the shape", "acknowledges first", "hangs"),
    "no ids": ("counts from zero",),
}
"""Only these get a short limit. On a busy machine, it would catch the others for being slow."""


@pytest.mark.parametrize(
    ("shape", "flaw", "check"),
    [
        ("webhook", "bad key", "the_manifest_is_valid"),
        ("webhook", "calls on start", "start_opens_no_connection"),
        ("webhook", "dials on start", "start_opens_no_connection"),
        ("webhook", "any method", "other_methods_are_rejected"),
        ("webhook", "checks nothing", "a_missing_or_wrong_signature_is_rejected"),
        ("webhook", "checks only if signed", "a_missing_or_wrong_signature_is_rejected"),
        ("webhook", "takes any body", "malformed_json_is_rejected"),
        ("webhook", "trusts the shape", "json_of_the_wrong_shape_is_no_server_error"),
        ("webhook", "no cap", "a_body_over_the_cap_is_rejected"),
        ("webhook", "ignores nothing", "an_ignored_event_is_acknowledged"),
        ("webhook", "wrong session", "an_event_gives_the_expected_session_and_prompt"),
        ("webhook", "fresh ids", "a_redelivery_has_the_same_id"),
        ("webhook", "one id", "two_messages_have_two_ids"),
        ("webhook", "acknowledges first", "a_storage_failure_is_not_acknowledged"),
        ("webhook", "fails open", "a_missing_secret_fails_closed"),
        ("webhook", "sends nothing", "the_answer_reaches_the_platform"),
        ("webhook", "sends nothing", "a_failed_turn_is_told_to_the_sender"),
        ("webhook", "always appends", "a_failed_turn_is_told_to_the_sender"),
        ("webhook", "edits nothing", "a_failed_turn_is_told_to_the_sender"),
        ("webhook", "drops plain text", "plain_text_reaches_the_platform"),
        ("webhook", "crashes without its secret", "a_missing_secret_fails_closed"),
        ("webhook", "waits without its secret", "a_missing_secret_fails_closed"),
        ("webhook", "retries the unreadable", "an_accepted_send_is_never_repeated"),
        ("webhook", "milliseconds", "a_message_has_its_time_of_sending"),
        ("ask", "wrong session", "an_event_gives_the_expected_session_and_prompt"),
        ("ask", "shows thinking", "the_response_has_the_answer_and_no_thinking"),
        ("ask", "hides failure", "a_failed_turn_shows_in_the_response"),
        ("ask", "fresh ids", "a_redelivery_has_the_same_id"),
        ("ask", "one id", "two_messages_are_two_turns"),
        ("connect", "ignores nothing", "an_ignored_event_is_passed_over"),
        ("connect", "trusts the shape", "an_unreadable_event_blocks_nothing"),
        ("connect", "fresh ids", "a_redelivery_has_the_same_id"),
        ("connect", "acknowledges first", "a_storage_failure_is_not_acknowledged"),
        ("no ids", "counts from zero", "made_up_ids_do_not_repeat_after_a_restart"),
        ("connect", "hangs", "shutdown_before_ready_never_hangs"),
        ("connect", "fails open", "a_missing_secret_fails_closed"),
    ],
)
async def test_a_broken_channel_is_caught(shape, flaw, check, monkeypatch):
    suite = SUITES[shape]()
    suite.manifest = manifest_for(shape, flaw)
    async with Platform() as suite.fake:
        suite.values = suite.config()
        async with Harness(suite.manifest, suite.values) as suite.channel:
            caught = pytest.raises((AssertionError, ValueError, pytest.fail.Exception))
            with monkeypatch.context() as patch, caught:
                if flaw in CAUGHT_BY_WAITING.get(shape, ()):
                    patch.setattr(harness, "PATIENCE_SECONDS", 0.3)
                await getattr(suite, f"test_{check}")()


def test_checks_that_do_not_apply_are_not_collected():
    class Forgetful(TestConnection):
        redelivers, has_ids, secret, sent = False, True, "", None

    class Restored(Forgetful):
        redelivers = True

    def checks(suite):
        return {name for name in dir(suite) if name.startswith("test_") and getattr(suite, name)}

    assert checks(TestConnection) - checks(Forgetful) == {
        "test_a_storage_failure_is_not_acknowledged",
        "test_a_missing_secret_fails_closed",
        "test_the_answer_reaches_the_platform",
        "test_a_failed_turn_is_told_to_the_sender",
        "test_plain_text_reaches_the_platform",
        "test_an_accepted_send_is_never_repeated",
    }
    assert checks(Restored) - checks(Forgetful) == {"test_a_storage_failure_is_not_acknowledged"}

    class Nameless(TestWebhook):
        has_ids = False

    assert checks(TestWebhook) - checks(Nameless) == {"test_a_redelivery_has_the_same_id"}
