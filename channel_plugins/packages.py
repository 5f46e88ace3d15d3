"""The `channelPackages` list in `config.json`, which people also edit by hand."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from filelock import FileLock

from hermit.disk import write_whole

FILE = "config.json"
KEY = "channelPackages"
HERMIT = "hermit-gateway"
PREFIX = "hermit-channel-"
ENTRY_POINTS = "hermit.channels"
NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?")


class BadConfig(Exception):
    pass


def canonical(name: str) -> str:
    """Spellings that pip takes for one distribution are one here too."""
    return re.sub(r"[-_.]+", "-", name.strip()).lower()


def listed(home: Path) -> list[str]:
    return _names(_read(home / FILE))


def set_listed(home: Path, name: str, wanted: bool) -> None:
    """Add a name at the end, or remove it. Everything else in the file is kept."""
    path = home / FILE
    try:
        with FileLock(home / "config.lock"):
            config = _read(path)
            if (name in _names(config)) != wanted:
                others = [entry for entry in config.get(KEY) or () if canonical(entry) != name]
                config[KEY] = [*others, name] if wanted else others
                text = json.dumps(config, indent=2, ensure_ascii=False) + "\n"
                write_whole(path, text.encode(errors="backslashreplace"))
    except OSError as error:
        raise BadConfig(f"It cannot be written: {error.strerror}.") from None


def _read(path: Path) -> dict[str, Any]:
    try:
        saved = path.read_bytes()
        config = json.loads(saved if saved.strip() else "{}", object_pairs_hook=_unique)
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise BadConfig(f"It cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise BadConfig("It is not Unicode text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise BadConfig(
            f"Line {error.lineno}, column {error.colno}: {error.msg}. "
            "JSON takes straight double quotes, and no comments or trailing commas."
        ) from None
    except (RecursionError, ValueError):
        raise BadConfig("It is nested too deeply, or holds a number that is too long.") from None
    if not isinstance(config, dict):
        raise BadConfig(f'It must be an object, such as {{"{KEY}": []}}.')
    return config


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise BadConfig(f"The key {key!r} is there {count} times. Keep one.")
    return dict(pairs)


def _names(config: dict[str, Any]) -> list[str]:
    for key in config:
        if key != KEY and re.sub(r"[^a-z]", "", key.lower()) in (KEY.lower(), KEY.lower()[:-1]):
            raise BadConfig(f"The key {key!r} must be spelt {KEY!r}.")
    entries = config.get(KEY)
    if not isinstance(entries, list | None):
        raise BadConfig(f'{KEY} must be a list, such as ["hermit-channel-acme"].')
    for entry in entries or ():
        if not isinstance(entry, str) or not NAME.fullmatch(entry.strip()):
            raise BadConfig(
                f"{entry!r:.100} in {KEY} is not a package's name. Give no version or path."
            )
    return list(dict.fromkeys(map(canonical, entries or ())))
