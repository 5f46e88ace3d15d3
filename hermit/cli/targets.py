"""What an argument of `hermit channel install` means."""

from dataclasses import dataclass
from pathlib import Path

from click import ClickException
from packaging.requirements import InvalidRequirement, Requirement

from channel_plugins import carried, packages
from channel_plugins.bundled import BUNDLED
from hermit import environment
from hermit.environment import EXTRAS

_ARCHIVES = (".whl", ".tar.gz", ".zip")


@dataclass(frozen=True)
class Target:
    """A requirement with its name, or a path, whose name is known once it is built."""

    argument: str
    name: str = ""

    @classmethod
    def read(cls, text: str) -> "Target":
        text = text.strip()
        named = cls._named(text)
        if named and named.is_carried:
            return named
        path = Path(text).expanduser()
        # A project here comes before a stranger's package of the same name on an index.
        is_project = any((path / file).is_file() for file in ("pyproject.toml", "setup.py"))
        if text and (is_project or (path.is_file() and text.endswith(_ARCHIVES))):
            path = path.resolve()
            if path.name in carried.NAMES and path == carried.project(path.name).folder:
                return cls(path.name, path.name)
            return cls(str(path))
        if named:
            if named.is_a_name:
                _refuse_ours(named.name)
            return named
        if "://" in text:
            raise ClickException("Give an address with its package's name, as 'NAME @ ADDRESS'.")
        raise ClickException(
            f"{text!r} is not a package's name, a wheel, or a folder with a pyproject.toml."
        )

    @classmethod
    def _named(cls, text: str) -> "Target | None":
        try:
            requirement = Requirement(text)
        except InvalidRequirement:
            return None
        name = packages.canonical(requirement.name)
        if requirement.url:
            return cls(text, name) if "://" in requirement.url else None
        return None if text.endswith(_ARCHIVES) else cls(text, carried.long_name(name))

    @property
    def requirement(self) -> Requirement | None:
        return Requirement(self.argument) if self.name else None

    @property
    def is_a_name(self) -> bool:
        """With no path or address."""
        return self.requirement is not None and not self.requirement.url

    @property
    def is_carried(self) -> bool:
        return self.is_a_name and self.name in carried.NAMES


def _refuse_ours(name: str) -> None:
    """Whatever an index has under one of these names is somebody else's."""
    if f"channel_plugins.{name.removeprefix(packages.PREFIX)}" in BUNDLED:
        raise ClickException(f"{name} is built in. In the panel, choose Add channel.")
    if name in ("hermit", packages.HERMIT, *EXTRAS):
        raise ClickException(
            f"{name} is not a channel plugin. To add one of Hermit's extras, run: "
            f"{environment.command()} extra install {name if name in EXTRAS else 'NAME'}"
        )
