"""Has a document read by a process of its own, so that none can hold the loop or fill memory."""

import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePath
from typing import NamedTuple

import orjson

from hermit.threads import run_in

MAX_CHARACTERS = 100_000
MAX_PAGES = 500
MAX_MEMORY = 512 << 20
MAX_SECONDS = 15
AT_ONCE = 2

_readers = ThreadPoolExecutor(AT_ONCE, "hermit-documents")
_PROGRAM = Path(__file__).with_name("reader.py")
_TYPES = (
    "text/",
    "application/epub+zip",
    "application/json",
    "application/msword",
    "application/pdf",
    "application/rtf",
    "application/vnd.ms-excel",
    "application/vnd.ms-powerpoint",
    "application/vnd.oasis.opendocument.",
    "application/vnd.openxmlformats-officedocument.",
    "application/xml",
)
_EXTENSIONS = """
    csv doc docm docx epub odp ods odt pdf ppt pptx rtf tsv xls xlsb xlsm xlsx
    c cfg conf cpp cs css diff eml go h htm html ics ini java js json jsonl kt log md patch php py
    rb rs rst sh sql srt swift tex toml tsx txt vcf vtt xml yaml yml
    bat cc dart hpp ipynb jsx lua pl properties ps1 r scala scss tf vue
"""


class Reading(NamedTuple):
    text: str
    missing: str = ""
    """What the text lacks, or why there is none."""


def is_document(name: str, media_type: str) -> bool:
    """Platforms often know no type, and then the name decides."""
    return media_type.lower().startswith(_TYPES) or _extension(name) in _EXTENSIONS.split()


async def read(content: Callable[[], bytes], most: int = MAX_CHARACTERS) -> Reading:
    """`content` is called in a thread, and only once a reader is free."""
    return await run_in(_readers, _read, content, most)


def _read(content: Callable[[], bytes], most: int) -> Reading:
    limits = map(str, (most, MAX_PAGES, MAX_MEMORY, MAX_SECONDS))
    try:
        done = subprocess.run(
            [sys.executable, "-P", _PROGRAM, *limits],
            input=content(),
            capture_output=True,
            timeout=MAX_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Reading("", f"Reading it took over {MAX_SECONDS} s.")
    if done.returncode == 1:  # Python's own exit, as when a library is not installed
        raise RuntimeError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    if done.returncode:
        return Reading("", "It is too large or too complex to read.")
    return Reading(*orjson.loads(done.stdout))


def _extension(name: str) -> str:
    return PurePath(name).suffix[1:].lower()
