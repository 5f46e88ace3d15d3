"""Webhook payloads as Hermit's messages."""

import re
from collections.abc import Iterator
from typing import Any

from channel_plugins.github.api import Json
from channel_plugins.github.markup import Handle
from hermit.sdk import Account, Group, Message, Remark, Sender, reading, unix_time

EVENTS = {
    # The payload's key for what was written, the action that writes it, and its REST path.
    "issue_comment": ("comment", "created", "/issues/comments/{id}"),
    "issues": ("issue", "opened", "/issues/{number}"),
    "pull_request": ("pull_request", "opened", "/issues/{number}"),
    "pull_request_review": ("review", "submitted", "/pulls/{number}/reviews/{id}"),
    "pull_request_review_comment": ("comment", "created", "/pulls/comments/{id}"),
}
REPOSITORY = r"[A-Za-z0-9_-]+/(?!\.\.?(?![\w.-]))[A-Za-z0-9_.-]+"
REMARK_CHARACTERS = 1900
"""Hermit keeps 2,000 characters of a remark, so a description is passed on in pieces."""
DESCRIPTION_PIECES = 4

_MENTION_ADDED = ":edited"
_VERDICTS = {"approved": "approved", "changes_requested": "changes requested"}


def is_wanted(event: Any, action: Any) -> bool:
    return event in EVENTS and action in (EVENTS[event][1], "edited", "deleted")


def is_authors_edit(event: str, payload: Json) -> bool:
    """Maintainers can edit others' comments, and must not speak in their name."""
    author = payload[EVENTS[event][0]]["user"] or {}
    return "body" in (payload.get("changes") or {}) and payload["sender"]["id"] == author.get("id")


def ids_of(event: str, payload: Json) -> list[str]:
    """Those that what was written may be stored under."""
    id = f"{event}:{int(payload[EVENTS[event][0]]['id'])}"
    return [id, id + _MENTION_ADDED]


def session_of(repo: str, number: int, root: int | None) -> str:
    return f"{repo.lower()}#{number}" + (f":{root}" if root else "")


class Reader:
    def __init__(self, bot: Account, is_app: bool) -> None:
        self.handle = Handle(bot.name)
        self._bot = bot
        self._is_app = is_app
        self._login = (f"{bot.name}[bot]" if is_app else bot.name).lower()

    def sender(self, user: Json | None) -> Sender:
        if user is None:  # The account was deleted.
            return Sender("ghost", "ghost")
        if user["login"].lower() == self._login:
            return Sender(self._bot.id, self._bot.name, is_bot=True)
        # By number, since a login can be given up and taken by someone else.
        id, login, is_bot = str(int(user["id"])), user["login"], user.get("type") == "Bot"
        return Sender(id, login, is_bot, username=login, email=user.get("email") or "")

    def remark(self, comment: Json) -> Remark:
        text = self.handle.dropped_from(comment.get("body") or "")
        if verdict := _VERDICTS.get(comment.get("state", "")):
            text = reading.joined([text, reading.note("Review", verdict)])
        return Remark(self.sender(comment["user"]), text)

    def translate(self, event: str, payload: Json) -> Message | None:
        key, _, source = EVENTS[event]
        written, subject = payload[key], payload.get("issue") or payload["pull_request"]
        said, mentioned = self.remark(written), self.handle.is_in(written.get("body") or "")
        edited = payload["action"] == "edited"
        if not mentioned and (key != "comment" or said.sender.id == self._bot.id):
            return None
        repo, number = payload["repository"]["full_name"], int(subject["number"])
        if not re.fullmatch(REPOSITORY, repo):
            raise ValueError("The repository's name is not one.")
        id, in_review = int(written["id"]), event == "pull_request_review_comment"
        root = int(written.get("in_reply_to_id") or id) if in_review else None
        return Message(
            # Not the delivery's id: a repository and its organisation may both send the event.
            id=f"{event}:{id}" + (_MENTION_ADDED if edited else ""),
            session=session_of(repo, number, root),
            text=said.text,
            address={
                "repo": repo,
                "number": number,
                "root": root,
                "installation": int(payload["installation"]["id"]) if self._is_app else None,
                "source": source.format(id=id, number=number),
                "id": id,
                "at": None if written is subject else _time(written),
                "subject": self._subject(payload, subject, written) if mentioned else None,
            },
            sender=said.sender,
            sent_at=unix_time(written.get("updated_at") if edited else _time(written)),
            group=Group(str(int(payload["repository"]["id"])), repo),
            mentioned=mentioned,
            thread=True,
            needs_mention=not in_review,
        )

    def adds_mention(self, message: Message, payload: Json) -> bool:
        """Such an edit is a message of its own."""
        return message.mentioned and not self.handle.is_in(payload["changes"]["body"]["from"] or "")

    def _subject(self, payload: Json, subject: Json, written: Json) -> Json:
        """What the thread is about, in its author's words."""
        kind = "Pull request" if "pull_request" in (*payload, *subject) else "Issue"
        name = f"{payload['repository']['full_name']}#{subject['number']}"
        text = reading.joined([f"{kind} {name}: {subject['title']}", *_facts(subject)])
        if written is not subject:
            text = f"{text}\n\n{subject.get('body') or ''}".replace("\r\n", "\n").strip()
        starts = range(0, len(text), REMARK_CHARACTERS)[:DESCRIPTION_PIECES]
        texts = [text[start : start + REMARK_CHARACTERS] for start in starts]
        if hunk := written.get("diff_hunk"):
            texts.append(f"The change under review, in {_place(written)}:\n{hunk[-1600:]}")
        author = self.sender(subject["user"])
        return {"id": author.id, "name": author.name, "is_bot": author.is_bot, "texts": texts}


def _facts(subject: Json) -> Iterator[str]:
    """What the page shows beside the title."""
    if subject.get("merged_at") or (subject.get("pull_request") or {}).get("merged_at"):
        yield reading.note("Merged")
    elif subject.get("state") == "closed":
        yield reading.note("Closed")
    elif subject.get("draft"):
        yield reading.note("Draft")
    if "head" in subject:
        yield reading.note("Branches", f"{subject['head']['ref']} into {subject['base']['ref']}")
    if labels := subject.get("labels"):
        yield reading.note("Labels", *(label["name"] for label in labels))
    if people := subject.get("assignees"):
        yield reading.note("Assigned to", *(person["login"] for person in people if person))
    if milestone := subject.get("milestone"):
        yield reading.note("Milestone", milestone["title"])


def _place(comment: Json) -> str:
    lines = reading.joined([comment.get("start_line"), comment.get("line")], "-")
    return reading.joined([comment["path"], lines], ":")


def _time(written: Json) -> str:
    return str(written.get("created_at") or written.get("submitted_at") or "")
