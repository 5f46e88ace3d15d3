import pytest

from hermit.sdk import Attachment


@pytest.fixture
def attach(chat):
    """Makes the `attachments` of a message. Ask for it before the channel starts."""

    async def download(attachment):
        yield attachment.ref["data"].encode()

    chat.options["download"] = download
    return lambda name, media_type, data="bytes": (
        Attachment(ref={"data": data}, name=name, media_type=media_type),
    )


@pytest.fixture
def sent_files(chat):
    files = []

    async def send_file(file):
        files.append((file.name, file.media_type, file.data))
        return "file"

    chat.options["send_file"] = send_file
    return files
