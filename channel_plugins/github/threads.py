"""What was said in an issue, pull request or review thread before the bot was called."""

import asyncio
from dataclasses import replace
from functools import partial

from channel_plugins.github.api import Api, Json, linked_page
from channel_plugins.github.files import Files
from channel_plugins.github.inbound import Reader
from hermit.sdk import Address, ChannelContext, ChannelError, Remark, Sender, pages

COMMENTS = 25
COMMENTS_WITH_FILES = 5
"""Each with a picture costs a call."""
PAGE = 100
REVIEW_PAGES = 5


async def history(
    api: Api, reader: Reader, files: Files, ctx: ChannelContext, address: Address
) -> list[Remark]:
    async def with_files(remark: Remark, source: str, text: str = "") -> Remark:
        found, _ = await files.linked_in(text or remark.text, {**address, "source": source})
        return replace(remark, attachments=found)

    remarks = []
    if subject := address["subject"]:
        author = Sender(subject["id"], subject["name"], subject.get("is_bot", False))
        remarks = [Remark(author, text) for text in subject["texts"]]
        whole = "".join(subject["texts"])
        remarks[0] = await with_files(remarks[0], f"/issues/{address['number']}", whole)
    if address["at"] is None or address["root"] == address["id"]:
        return remarks
    try:
        comments = await (_review_thread if address["root"] else _last_comments)(api, address)
    except ChannelError as error:
        ctx.notice(f"Answered without the earlier comments in {address['repo']}: {error}")
        return remarks
    earlier = [
        comment
        for comment in comments
        if comment["id"] != address["id"] and comment["created_at"] <= address["at"]
    ][-COMMENTS:]
    kind = "pulls" if address["root"] else "issues"
    latest = (
        with_files(reader.remark(comment), f"/{kind}/comments/{int(comment['id'])}")
        for comment in earlier[-COMMENTS_WITH_FILES:]
    )
    older = map(reader.remark, earlier[:-COMMENTS_WITH_FILES])
    return [*remarks, *older, *await asyncio.gather(*latest)]


async def _last_comments(api: Api, address: Address) -> list[Json]:
    """They are listed oldest first only, so a long thread is read from its last two pages."""
    path = f"/issues/{address['number']}/comments"
    first = await api.in_repo(address, "GET", path, params={"per_page": PAGE})
    comments: list[Json] = first.json()
    last = int((linked_page(first, "last") or {}).get("page", 1))
    for page in range(max(last - 1, 2), last + 1):
        more = await api.in_repo(address, "GET", path, params={"per_page": PAGE, "page": page})
        comments += more.json()
    return comments


async def _review_thread(api: Api, address: Address) -> list[Json]:
    path, root = f"/pulls/{address['number']}/comments", address["root"]
    query = {"per_page": PAGE, "sort": "created", "direction": "desc"}
    read = partial(api.in_repo, address, "GET", path, params=query)
    thread: list[Json] = []
    async for page in pages(read, "params", partial(linked_page, relation="next"), REVIEW_PAGES):
        thread += [it for it in page.json() if root in (it["id"], it.get("in_reply_to_id"))]
        if any(it["id"] == root for it in thread):
            break
    return sorted(thread, key=lambda comment: comment["id"])
