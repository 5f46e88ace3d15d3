"""The first-party plugins, whose projects Hermit carries. They are upgraded with it."""

import tomllib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from channel_plugins import packages
from channel_plugins.bundled import FIRST_PARTY

NAMES = [packages.PREFIX + key for key in FIRST_PARTY]

# A wheel has them inside the package; a checkout keeps them beside it.
_ROOT = Path(__file__).resolve().parents[1]
_FOLDER = _ROOT / "hermit/plugins" if (_ROOT / "hermit/plugins").is_dir() else _ROOT / "plugins"


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    requires: list[str]
    entry_points: dict[str, str]
    folder: Path

    def unmet(self) -> list[str]:
        """The libraries that are missing, or older than it needs."""
        from packaging.requirements import Requirement

        return [
            str(library)
            for library in map(Requirement, self.requires)
            if not any(
                library.specifier.contains(found.version, prereleases=True)
                for found in metadata.distributions(name=library.name)
            )
        ]


def long_name(name: str) -> str:
    """A first-party plugin's key stands for its package. Any other name is left as it is."""
    return packages.PREFIX + name if name in FIRST_PARTY else name


def project(name: str) -> Project:
    folder = _FOLDER / name
    table = tomllib.loads((folder / "pyproject.toml").read_text("utf-8"))["project"]
    entry_points = table["entry-points"][packages.ENTRY_POINTS]
    return Project(name, table["version"], table["dependencies"], entry_points, folder)
