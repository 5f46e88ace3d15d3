import re
import time

import pytest

from channel_plugins.github import api
from channel_plugins.github.inbound import Reader
from hermit.sdk import Account, HttpResponse, RetryLater
from hermit.sdk.testing import until
from tests.fakes.github import ANN, BOB, CI, FakeGitHub, refusal

either_identity = pytest.mark.parametrize("app", [False, True], ids=["token", "app"])


@either_identity
async def test_a_mention_is_answered_once_with_the_issue_as_context(
    github, connect, hermit, agent, app
):
    await connect(app)
    github.echoes = True
    github.write("Same here", BOB)
    github.write("Build passed", CI)
    agent.will("Ask @bob or @hermit")
    event, payload = github.write("@Hermit, why?")
    assert [await github.deliver(event, payload) for _ in range(2)] == [200, 200]
    await until(lambda: len(github.log) == 3)
    assert [turn["status"] for turn in await hermit.finished()] == ["answered"]
    [text] = agent.texts
    said = "bob: Same here", f"{CI['login']}: Build passed", "ann: why?"
    for fact in ("Issue acme/widgets#7: It crashes", "On start", *said):
        assert text.count(fact) == 1
    assert github.shown() == ["Ask @\u200bbob or @\u200bhermit"]


async def test_only_peoples_mentions_are_answered_in_an_issue(github, connect, hermit, agent):
    await connect()
    await github.say("@hermit hello")
    await hermit.finished()
    await github.say("> @hermit hello\n\nClosing this.")
    await github.say("@hermit beep", CI)
    await github.say("@hermit and now?")
    statuses = [turn["status"] for turn in await hermit.finished(4)]
    assert statuses == ["answered", "ignored", "ignored", "answered"]
    assert "Closing this." in agent.texts[1]


async def test_a_review_thread_is_its_own_conversation(github, connect, hermit, agent):
    await connect()
    root = github.write("This divides by zero", review=True)[1]["comment"]["id"]
    for _ in range(120):
        github.write("Another thread", BOB, review=True)
    await github.say("@hermit does it?", root=root)
    await hermit.finished()
    await github.say("And the fix?", root=root)
    turns = await hermit.finished(2)
    assert {turn["sessionId"] for turn in turns} == {f"github:acme/widgets#7:{root}"}
    assert [reply["in_reply_to_id"] for reply in github.replies()] == [root, root]
    for fact in ("Pull request acme/widgets#7", "main.py", "x = 1 / 0", "divides by zero"):
        assert fact in agent.texts[0]
    assert "Another thread" not in agent.texts[0]


async def test_openings_and_reviews_can_mention_the_bot(github, connect, hermit):
    await connect()
    github.as_form = True
    calling = {"body": "@hermit 1+1 & é?"}
    review = {"id": 9, "user": ANN, "submitted_at": "2030-01-01T00:00:00Z", **calling}
    for event, action, parts in [
        ("issues", "opened", {"issue": github.subject(1, **calling)}),
        ("issues", "opened", {"issue": github.subject(4, body=None)}),
        ("pull_request", "opened", {"pull_request": github.subject(2, **calling)}),
        ("pull_request_review", "submitted", {"pull_request": github.subject(3), "review": review}),
    ]:
        assert await github.deliver(event, github.payload(action, **parts)) == 200
    assert [turn["text"] for turn in await hermit.finished(3)] == ["1+1 & é?"] * 3
    assert sorted(reply["number"] for reply in github.replies()) == [1, 2, 3]


async def test_a_review_brings_its_verdict_and_what_the_page_shows(github, connect, hermit, agent):
    await connect()
    review = {"id": 9, "user": ANN, "submitted_at": "2030-01-01T00:00:00Z"}
    review |= {"body": "@hermit fix it", "state": "changes_requested"}
    page = {"draft": True, "head": {"ref": "fix"}, "base": {"ref": "main"}, "assignees": [BOB]}
    page |= {"labels": [{"name": "bug"}, {"name": "ui"}], "milestone": {"title": "2.0"}}
    payload = github.payload("submitted", pull_request=github.subject(3, **page), review=review)
    await github.deliver("pull_request_review", payload)
    await hermit.finished()
    assert re.findall(r"\[(?!Earlier)(.*?)]", agent.texts[0]) == [
        *("Draft", "Branches: fix into main", "Labels: bug, ui", "Assigned to: bob"),
        *("Milestone: 2.0", "Review: changes requested"),
    ]


def test_a_review_comment_has_its_lines_and_its_writers_login():
    event, payload = FakeGitHub().write("@hermit why?", review=True)
    payload["comment"] |= {"start_line": 3, "line": 5}
    message = Reader(Account("1", "hermit"), is_app=False).translate(event, payload)
    assert "in main.py:3-5:" in message.address["subject"]["texts"][-1]
    assert message.sender.username == "ann"


@pytest.mark.parametrize(
    ("before", "editor", "turns"), [("why?", ANN, 2), ("@hermit wy?", ANN, 1), ("why?", BOB, 1)]
)
async def test_an_edit_counts_if_its_author_adds_the_mention(
    github, connect, hermit, before, editor, turns
):
    await connect()
    event, payload = github.write(before)
    await github.deliver(event, payload)
    payload |= {"action": "edited", "changes": {"body": {"from": before}}, "sender": editor}
    payload["comment"]["body"] = "@hermit why?"
    await github.deliver(event, payload)
    assert len(await hermit.finished()) == turns


async def test_a_long_thread_gives_its_description_and_its_end(github, connect, hermit, agent):
    await connect()
    github.description = "word " * 1000 + "THE END"
    for number in range(405):
        github.write(f"note {number}.", BOB)
    await github.say("@hermit sum up")
    await hermit.finished()
    [text] = agent.texts
    assert "THE END" in text and "note 404." in text and text.count("note ") == 25
    assert github.calls.count("comments") == 3


async def test_a_strangers_issue_and_comments_stay_out(github, connect, hermit, agent):
    await connect(access="private")
    github.write("Ann's comment", ANN)
    github.write("Build passed", CI)
    await github.say("Just looking", BOB)
    await hermit.set_sender(BOB["id"])
    await github.say("@hermit look", BOB)
    await hermit.finished(2)
    [text] = agent.texts
    assert "Just looking" in text and "Ann's" not in text and "crashes" not in text
    assert "Build passed" not in text


async def test_a_slow_long_answer_gets_a_reaction_and_whole_comments(
    eager_previews, github, connect, hermit, agent
):
    await connect()
    rest = "".join(f"\n\nParagraph {number} of the answer." for number in range(3000))
    gate = agent.will_pause("Hello", rest)
    id = await github.say("@hermit go")
    await until(lambda: github.reactions)
    assert not github.shown()
    gate.set()
    await hermit.finished()
    assert github.reactions == [(f"/issues/comments/{id}", "eyes")]
    assert len(github.shown()) == 2 and "\n\n".join(github.shown()) == "Hello" + rest


async def test_uploads_reach_the_agent_through_the_proxy(github, proxy, connect, hermit, agent):
    await connect(proxy=proxy.url)
    links = github.upload("run.log", b"trace"), github.upload("shot.jpg", b"JPG", image=True)
    await github.say(f"@hermit see {' '.join(links)}")
    await hermit.finished()
    assert agent.files == [("run.log", "text/plain", b"trace"), ("shot.jpg", "image/jpeg", b"JPG")]
    assert b"shot.jpg?jwt=a&b=c" in proxy.seen and b"/issues/7/comments" in proxy.seen


@pytest.mark.parametrize("status", [403, 429, 502, "cut"])
async def test_a_throttled_or_cut_comment_is_repeated(github, connect, hermit, status):
    await connect()
    wait = {"Retry-After": "0.05"}
    github.fail("comment", status if status == "cut" else refusal(status, "Slow down", wait))
    await github.say("@hermit hi")
    [turn] = await hermit.finished()
    assert turn["status"] == "answered" and github.calls.count("comment") == 2


def test_a_rate_limit_without_retry_after_waits_as_github_asks():
    def wait(status, headers, body=b""):
        with pytest.raises(RetryLater) as raised:
            api.checked(HttpResponse(status, headers, body))
        return raised.value.retry_after

    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 900)}
    assert wait(403, spent) == pytest.approx(900, abs=30)
    assert wait(403, {}, b"You have exceeded a secondary rate limit") == wait(429, {}) == 60


async def test_a_missing_permission_is_named_and_not_retried(github, connect, hermit):
    await connect()
    needed = {"X-Accepted-GitHub-Permissions": "issues=write", "X-RateLimit-Remaining": "9"}
    github.fail("comment", refusal(403, "Resource not accessible", needed))
    await github.say("@hermit hi")
    [turn] = await hermit.finished()
    assert turn["status"] == "failed" and "issues=write" in turn["reason"]


async def test_a_reply_waits_for_a_new_token(github, connect, hermit):
    channel = await connect()
    token = github.revoke()
    await github.say("@hermit hi")
    assert "Bad credentials" in (await hermit.channel_becomes(channel, "needs_setup"))["error"]
    await hermit.change_channel(channel, config={"token": token})
    await hermit.finished()
    assert len(github.shown()) == 1


async def test_installation_tokens_are_kept_until_refused_or_old(github, connect, hermit):
    async def tokens_after_a_turn():
        await github.say("@hermit hi")
        assert (await hermit.finished(len(github.log)))[-1]["status"] == "answered"
        return github.calls.count("access_token")

    await connect(app=True)
    assert [await tokens_after_a_turn(), await tokens_after_a_turn()] == [1, 1]
    github.issued.clear()
    github.token_seconds = 60
    assert [await tokens_after_a_turn(), await tokens_after_a_turn()] == [2, 3]


@either_identity
@pytest.mark.parametrize("to", ["acme/widgets#7", "https://github.com/acme/widgets/pull/7"])
async def test_the_agent_can_write_first(github, connect, hermit, app, to):
    channel = await connect(app)
    await hermit.ok("POST", f"{hermit.path(channel)}/messages", {"to": to, "text": "Deployed"})
    [turn] = await hermit.finished()
    assert github.shown() == ["Deployed"] and turn["sessionId"] == "github:acme/widgets#7"
