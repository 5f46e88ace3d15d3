"""Text from outside, made fit to store."""

import hashlib

MAX_KEY = 400
MAX_NAME = 200


def storable(text: str) -> str:
    """Without NUL and lone surrogates, which databases and JSON refuse."""
    if not text.isascii():
        text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text.replace("\0", "")


def as_key(text: object) -> str:
    """An identifier, short enough for an index and as distinct as it was."""
    raw = str(text)
    if len(raw) <= MAX_KEY and storable(raw) == raw:
        return raw
    return hashlib.sha256(raw.encode(errors="surrogatepass")).hexdigest()


def one_line(name: str) -> str:
    return " ".join(storable(str(name or ""))[:MAX_NAME].split())
