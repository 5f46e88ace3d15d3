"""Writing files so that a crash does not lose them, and so that they leave the database room."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

LEAST_RESERVE, MOST_RESERVE = 8 << 20, 256 << 20


class DiskFull(OSError):
    pass


def space(folder: Path) -> tuple[int, int]:
    """The free bytes where this folder is or will be, and how many of them no file may take."""
    while not folder.exists():
        folder = folder.parent
    total, _, free = shutil.disk_usage(folder)
    if not total:  # Some network file systems tell no sizes.
        return sys.maxsize, 0
    return free, min(max(total // 20, LEAST_RESERVE), MOST_RESERVE)


def require_room(folder: Path, size: int) -> None:
    free, reserve = space(folder)
    if free - size < reserve:
        raise DiskFull(
            f"The disk has no room for it: {free >> 20:,} MiB are free, "
            f"and the last {reserve >> 20} MiB are kept for messages."
        )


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
    sync(path)


def sync(path: Path) -> None:
    """Returns once a file and its name are on the disk."""
    with path.open("rb+") as file:
        os.fsync(file.fileno())
    if os.name == "posix":
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
