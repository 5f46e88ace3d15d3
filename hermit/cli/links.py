"""The wheel that installs a first-party plugin. Like an editable one, it points at the code."""

import base64
import hashlib
import zipfile
from pathlib import Path

from channel_plugins import packages
from channel_plugins.carried import Project


def write_wheel(project: Project, folder: Path) -> Path:
    """Written here, since a build would fetch a build system from an index."""
    stem = f"{project.name.replace('-', '_')}-{project.version}"
    info = f"{stem}.dist-info"
    files = {
        f"{stem}.pth": [str(project.folder)],
        f"{info}/METADATA": [
            "Metadata-Version: 2.1",
            f"Name: {project.name}",
            f"Version: {project.version}",
            "License: MIT",
            *(f"Requires-Dist: {library}" for library in project.requires),
        ],
        f"{info}/WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        f"{info}/entry_points.txt": [
            f"[{packages.ENTRY_POINTS}]",
            *(f"{key} = {value}" for key, value in project.entry_points.items()),
        ],
    }
    path, record = folder / f"{stem}-py3-none-any.whl", ""
    with zipfile.ZipFile(path, "w") as wheel:
        for name, lines in files.items():
            wheel.writestr(name, content := "\n".join([*lines, ""]).encode())
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode()
            record += f"{name},sha256={digest.rstrip('=')},{len(content)}\n"
        wheel.writestr(f"{info}/RECORD", f"{record}{info}/RECORD,,\n")
    return path
