"""How a document's text stands in a message.

Each of its lines is marked, so that none can pass for a speaker's, or for the document's end.
"""

import re

from hermit.documents.reading import Reading

CUT = "[The rest of it is left out: it is too long for you.]\n"
_HEAD = "[The text of {}:]\n"
_DOCUMENT = re.compile(r"^\[The text of .*:\]\n(?:>.*\n)+", re.MULTILINE)
_ABOUT = re.compile(r"^\[(?:About the file|No longer in view:) .*\n", re.MULTILINE)


def shown(name: str, reading: Reading) -> str:
    """Whole lines, as are those of `out_of_view`."""
    lines = "".join(f"> {line}\n" if line else ">\n" for line in reading.text.splitlines())
    about = reading.missing if lines else f"You cannot read it. {reading.missing}"
    return (lines and _HEAD.format(name) + lines) + (
        about and f"[About the file {name}: {about}]\n"
    )


def out_of_view(name: str) -> str:
    return f"[No longer in view: {name}]\n"


def separated(message: str) -> tuple[list[str], str]:
    """Its documents, and the rest of it."""
    if "[The text of " not in message:
        return [], message
    return [found[0] for found in _DOCUMENT.finditer(message)], _DOCUMENT.sub("", message)


def without_files(message: str) -> str:
    """The part that stays the same while its files come and go."""
    rest = separated(message)[1]
    return _ABOUT.sub("", rest) if "[About the file " in rest or "[No longer in " in rest else rest


def shortened(document: str, room: int) -> str:
    """Its beginning, in about this many bytes."""
    if len(document.encode()) <= room:
        return document
    head, _, lines = document.partition("\n")
    left = max(room - len(head.encode()) - len(CUT) - 2, 0)
    kept = lines.encode()[:left].decode(errors="ignore").rstrip("\n")
    return f"{head}\n{kept}\n{CUT}" if kept else f"{head}\n{CUT}"
