"""Paths that commands write to. `Path` drops a final slash, so they are read as text."""

import os
import shutil
import tempfile
from pathlib import Path

import click


def destination(text: str) -> Path:
    """A folder that exists, or a file's name in one."""
    if not text.strip():
        raise click.ClickException("The path is empty.")
    folder = os.path.dirname(text) or "."
    if not os.path.isdir(folder):
        raise click.ClickException(f"There is no folder {folder}.")
    return Path(text)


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
