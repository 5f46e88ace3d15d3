"""A config value that is exactly `${NAME}` stands for that variable. `$${NAME}` is the text."""

import re
from collections.abc import Mapping
from typing import Any

from channel_plugins import configs

_REFERENCE = re.compile(r"(\$+)\{([A-Za-z_][A-Za-z0-9_]*)\}")


def variable_keys(model: configs.Model, values: Mapping[str, Any]) -> set[str]:
    """The secrets that are set, and the addresses that carry one."""
    return {key for key in configs.hidden_keys(model, values) if values[key] is not None}


def name_in(value: Any) -> str | None:
    match = _match(value)
    return match[2] if match and match[1] == "$" else None


def escaped(value: Any) -> Any:
    return f"${value}" if _match(value) else value


def unescaped(value: Any) -> Any:
    return value.replace("$", "", 1) if _match(value) else value


def _match(value: Any) -> re.Match[str] | None:
    return _REFERENCE.fullmatch(value.strip()) if isinstance(value, str) else None
