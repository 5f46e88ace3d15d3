"""Writes a new channel package."""

import shutil
from pathlib import Path
from string import Template

from hermit.sdk.manifest import CHANNEL_MANIFEST_VERSION, check_name

_TEMPLATES = Path(__file__).parent / "templates"
_BY_CONNECTION = {
    "receiver": "connection",
    "receiving": "connect=partial(connection.connect, ctx, api),\n        silence_limit=90",
}
_BY_WEBHOOK = {
    "receiver": "webhook",
    "receiving": 'routes={"POST /events": partial(webhook.receive, config, ctx)}',
}
_SHAPES = {
    # Its folders of templates, where a later one's file wins, and the values that they need.
    "poll": (("common", "chat", "poll"), _BY_CONNECTION),
    "socket": (("common", "chat", "socket"), _BY_CONNECTION),
    "webhook": (("common", "chat", "webhook"), _BY_WEBHOOK),
    "reply": (("common", "reply"), {}),
}


def write(name: str, folder: str | Path, shape: str = "poll") -> Path:
    """Make `hermit-channel-NAME/` in the folder. Raises `ValueError`, leaving nothing behind."""
    check_name(name)
    if shape not in _SHAPES:
        raise ValueError(f"{shape!r} cannot be a shape: choose from {', '.join(_SHAPES)}.")
    if not name[-1].isalnum():
        raise ValueError(f"{name!r} cannot name a package: end it with a letter or digit.")
    root = Path(folder) / f"hermit-channel-{name}"
    try:
        root.mkdir(parents=True)
    except FileExistsError as error:
        raise ValueError(
            f"{error.filename} already exists. Move it, or use another name."
        ) from None
    except OSError as error:
        raise ValueError(f"Cannot create {root}: {error.strerror}.") from None
    try:
        _fill(root, name, shape)
    except OSError as error:
        shutil.rmtree(root, ignore_errors=True)
        raise ValueError(f"Cannot write in {root}: {error.strerror}.") from None
    return root


def _fill(root: Path, name: str, shape: str) -> None:
    words, (folders, wiring) = name.replace("-", "_"), _SHAPES[shape]
    package = f"hermit_channel_{words}"
    values = {
        "key": name,
        "package": package,
        "title": words.replace("_", " ").title(),
        "manifest_version": CHANNEL_MANIFEST_VERSION,
        **wiring,
    }
    renamed = {"package": package, "gitignore": ".gitignore"}
    for folder in folders:
        for template in (_TEMPLATES / folder).rglob("*.tmpl"):
            path = template.relative_to(_TEMPLATES / folder).with_suffix("")
            target = root.joinpath(*(renamed.get(part, part) for part in path.parts))
            target.parent.mkdir(exist_ok=True)
            target.write_text(Template(template.read_text("utf-8")).substitute(values), "utf-8")
