"""Reads YAML into values that remember their line, and that are not guessed into other types."""

import re
from typing import Any

import orjson
import yaml

from hermit.errors import Invalid, TooLarge
from hermit.logs import describe

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
MAX_DEPTH = 30

_HINTS = {
    "\t": "Indent with spaces, not tabs.",
    "\xa0": "There is a no-break space here or just above. Type a plain one.",
    "```": "Remove the lines with ```.",
}
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9][0-9]{0,17})(\.[0-9]+([eE][-+][0-9]{1,2})?)?")


class Bare(str):
    """Written without quotes, so it may be a number or a switch if its setting wants one."""


class Section(dict[str, Any]):
    line: int
    lines: dict[str, int]
    blank: set[str]
    """The keys with nothing after the colon, which is not the same as a written `null`."""


def mistake(line: int, message: str, place: str | None = None) -> Invalid:
    return Invalid(f"Line {line}: {describe(message)}", field=place and describe(place))


def load(source: str | bytes) -> Any:
    """Scalars stay text: `+4915112345678`, `0123`, `4.10` and `no` mean what they say."""
    if len(source) > MAX_BYTES:
        raise TooLarge(f"The file is over {MAX_BYTES >> 20} MiB.")
    try:
        root = yaml.compose(source, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise _unreadable(error) from None
    except yaml.YAMLError:
        raise Invalid("The file is not plain Unicode text. Save it as UTF-8.") from None
    except (RecursionError, ValueError, OverflowError):
        raise Invalid("The file is nested too deeply, or has a bad escape.") from None
    return root and _Reader().value(root, 0)


def _unreadable(error: yaml.MarkedYAMLError) -> Invalid:
    """Not in the error's own words, which quote the line and so perhaps a secret."""
    cause = ", ".join(filter(None, (error.context, error.problem)))
    mark = error.problem_mark
    line, text = (mark.line + 1, mark.buffer or "") if mark else (1, "")
    near = "".join(text.splitlines()[max(line - 2, 0) : line])
    hints = [hint for sign, hint in _HINTS.items() if sign in near]
    return mistake(line, " ".join([f"This is not YAML: {cause}.", *hints]))


def typed(value: Any) -> Any:
    """With bare numbers and switches as such, by JSON's rules."""
    if isinstance(value, dict):
        return {key: typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    if isinstance(value, Bare):
        return orjson.loads(value.lower()) if _JSON_SCALAR.fullmatch(value.lower()) else str(value)
    return value


class _Reader:
    def __init__(self) -> None:
        self._values = self._characters = 0

    def value(self, node: yaml.Node, depth: int) -> Any:
        line = node.start_mark.line + 1
        self._values += 1
        self._characters += len(node.value)
        if self._values > MAX_VALUES or self._characters > 16 * MAX_BYTES or depth > MAX_DEPTH:
            raise mistake(line, "It is nested too deeply, or its aliases repeat too much.")
        if not node.tag.startswith("tag:yaml.org,2002:") or "python" in node.tag:
            raise mistake(line, "Tags are not read. Put quotes around a value that starts with !.")
        if isinstance(node, yaml.MappingNode):
            return self._section(node, depth)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        if node.tag.endswith(":null"):
            return None
        return node.value if getattr(node, "style", None) else Bare(node.value)

    def _section(self, node: yaml.MappingNode, depth: int) -> Section:
        section, inherited = Section(), dict[str, Any]()
        section.line, section.lines, section.blank = node.start_mark.line + 1, {}, set()
        for name, content in node.value:
            line, value = name.start_mark.line + 1, self.value(content, depth + 1)
            if not isinstance(name, yaml.ScalarNode):
                raise mistake(line, "A key must be a word. Put quotes around text in {{ }}.")
            if name.value in section:
                raise mistake(line, f"{name.value!r} is also on line {section.lines[name.value]}.")
            if name.tag.endswith(":merge") and isinstance(value, dict):
                inherited |= value
            else:
                section[name.value], section.lines[name.value] = value, line
                if value is None and not content.value:
                    section.blank.add(name.value)
        section |= inherited | section
        return section
