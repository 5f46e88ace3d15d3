"""Writing files so that a crash does not lose them."""

import os
import shutil
import tempfile
from pathlib import Path


def write_whole(path: Path, content: bytes) -> None:
    """If this fails, the file is as it was. A link is followed, and a file keeps its mode."""
    if path.exists() and not path.is_file():  # such as a pipe
        path.write_bytes(content)
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".hermit-") as folder:
        with (draft := Path(folder, "draft")).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def write_key(path: Path, key: str) -> None:
    path.touch(0o600)
    with path.open("w") as file:
        file.write(key)
        file.flush()
        os.fsync(file.fileno())
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
