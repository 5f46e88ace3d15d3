from channel_plugins.github import manifest
from channel_plugins.github.inbound import Reader
from hermit.sdk import Account
from hermit.sdk.testing import Harness
from tests.fakes.github import BOB


async def test_the_description_and_the_last_comments_bring_their_files(github):
    github.description = f"Look: {github.upload('crash.png', b'picture', image=True)}"
    github.write(github.upload("run.log", b"log"), BOB)
    async with Harness(manifest, github.config()) as channel:
        event, payload = github.write("@hermit why?")
        address = Reader(Account("900", "hermit"), is_app=False).translate(event, payload).address
        handle = channel.handle
        found = [
            (remark.sender.name, file.name, [chunk async for chunk in handle.download(file)])
            for remark in await handle.thread_history(address)
            for file in remark.attachments
        ]
    assert found == [("ann", "crash.png", [b"picture"]), ("bob", "run.log", [b"log"])]
