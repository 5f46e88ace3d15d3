"""What was said in an issue, pull request or review thread before the bot was called."""

from functools import partial

from channel_plugins.github.api import Api, Json, linked_page
from channel_plugins.github.inbound import Reader
from hermit.sdk import Address, ChannelContext, ChannelError, Remark, Sender, pages

COMMENTS = 25
PAGE = 100
REVIEW_PAGES = 5


async def history(api: Api, reader: Reader, ctx: ChannelContext, address: Address) -> list[Remark]:
    remarks = []
    if subject := address["subject"]:
        author = Sender(subject["id"], subject["name"], subject.get("is_bot", False))
        remarks = [Remark(author, text) for text in subject["texts"]]
    if address["at"] is None or address["root"] == address["id"]:
        return remarks
    try:
        comments = await (_review_thread if address["root"] else _last_comments)(api, address)
    except ChannelError as error:
        ctx.notice(f"Answered without the earlier comments in {address['repo']}: {error}")
        return remarks
    earlier = [
        reader.remark(comment)
        for comment in comments
        if comment["id"] != address["id"] and comment["created_at"] <= address["at"]
    ]
    return remarks + earlier[-COMMENTS:]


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
