from base64 import b64encode

import orjson
import pytest

from agents.backends.uploads import Base64, JsonBody
from hermit.sdk import ReceivedFile


class Written(bytearray):
    async def write(self, chunk):
        self += chunk


def file_of(data, step):
    async def read():
        return data

    async def chunks():
        for start in range(0, len(data), step):
            yield data[start : start + step]

    return ReceivedFile(
        name="a", media_type="a/b", size=len(data), read=read, chunks=chunks if step else None
    )


@pytest.mark.parametrize("step", [None, 1, 4, 6])
@pytest.mark.parametrize("size", [0, 9, 10, 11])
async def test_it_is_the_json_that_it_would_be_with_the_files_in_it(size, step):
    data, prefix = bytes(range(size)), 'data:"\0é;'
    file, encoded = file_of(data, step), b64encode(data).decode()
    body = JsonBody({"text": "\0", "files": [Base64(file, prefix), Base64(file)]})
    await body.write(written := Written())
    assert written == orjson.dumps({"text": "\0", "files": [prefix + encoded, encoded]})
    assert (body.size, await body.as_bytes()) == (len(written), written)
