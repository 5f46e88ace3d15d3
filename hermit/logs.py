"""Log lines as text or JSON. Secrets are scrubbed here, since tracebacks print URLs."""

import logging
from collections.abc import Iterable
from datetime import UTC, datetime

import orjson

from hermit.scrubber import Protection, Scrubber

_STANDARD = {*logging.makeLogRecord({}).__dict__, "message", "color_message", "request"}
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(32), 127, 0x85)} | {10: "\\n"}
_secrets = Scrubber()


def protect(values: Iterable[str]) -> Protection:
    """Keep these out of logs and stored error messages, until the result is released."""
    return Protection(_secrets, values)


def scrub(text: str, limit: int | None = None) -> str:
    return _secrets.scrub(text, limit)


def describe(error: BaseException | str) -> str:
    """An error as a short line that is safe to store and show."""
    if not isinstance(error, str):
        ours = any(kind.__module__.startswith("hermit.") for kind in type(error).__mro__)
        error = str(error) if ours else f"{type(error).__name__}: {error}".removesuffix(": ")
    return scrub(error, 1000).encode(errors="replace").decode().replace("\0", "")


class Formatter(logging.Formatter):
    def __init__(self, style: str = "") -> None:
        super().__init__()
        self._json = style.lower() == "json"

    def format(self, record: logging.LogRecord) -> str:
        at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        message = scrub(record.getMessage()).encode(errors="replace").decode()
        extras = {k: describe(str(v)) for k, v in record.__dict__.items() if k not in _STANDARD}
        trace = scrub(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._json:
            head = {"time": at, "level": record.levelname, "logger": record.name}
            tail = {"traceback": trace.encode(errors="replace").decode()} if trace else {}
            return orjson.dumps({**head, "message": message, **extras, **tail}).decode()
        words = [at, record.levelname, message, *(f"{k}={v}" for k, v in extras.items())]
        # Escaping and indenting keep users' text from posing as a log line.
        lines = [" ".join(words), *(f"  {line}" for line in trace.splitlines())]
        return "\n".join(line.translate(_CONTROLS) for line in lines)
