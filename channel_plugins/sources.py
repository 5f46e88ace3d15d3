"""Where each package came from. On an index, the same name may be a stranger's package.

A record is one line, as in a requirements file. A first-party plugin has none, unless the
operator installed a copy of their own.
"""

import re
import shlex
from pathlib import Path

from hermit import environment

FOLDER = "sources"
EDITABLE = "--editable "
HIDDEN = "****"

_USER = re.compile(r"(?<=://)(?!git@)[^/\s]*@")
_QUERY = re.compile(r"(://[^\s?#]*\?)[^\s#]+")


def without_credentials(text: str) -> str:
    """A token may also be the user's name, or in the query."""
    return _QUERY.sub(rf"\1{HIDDEN}", _USER.sub(f"{HIDDEN}@", text))


def read(home: Path, name: str) -> str:
    path = home / FOLDER / name
    return path.read_text("utf-8", "replace").strip() if path.is_file() else ""


def record(home: Path, name: str, source: str) -> None:
    """An empty source removes the record."""
    path = home / FOLDER / name
    if source:
        path.parent.mkdir(exist_ok=True)
        path.write_text(without_credentials(source) + "\n", "utf-8")
    else:
        path.unlink(missing_ok=True)


def is_a_place(source: str) -> bool:
    """A path or an address, and not a name to look up."""
    return "://" in source or Path(source.removeprefix(EDITABLE)).is_absolute()


def advice(source: str) -> str:
    """How to install it again."""
    if not source:
        return "Hermit has no record of where it came from. Install it again from the same place."
    if not is_a_place(source):
        # Which index is the installer's setting, and may have been a private one.
        return f"It came from a package index, as {source}. Install it again from the same index."
    place = without_credentials(source.removeprefix(EDITABLE))
    option = EDITABLE if source.startswith(EDITABLE) else ""
    run = f"With your credentials in place of {HIDDEN}, run" if HIDDEN in place else "Run"
    return f"{run}: {environment.command()} channel install {option}{shlex.quote(place)}"
