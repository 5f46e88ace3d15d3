"""The `hermit` command. Commands import what they need when they run, so that help is instant."""

import click

from hermit import __version__
from hermit.cli.channel import channel
from hermit.cli.data import backup, export, import_, move, restore, rotate_key
from hermit.cli.extra import extra
from hermit.cli.password import reset_password
from hermit.cli.serve import check, serve, worker

_SERVING = (serve, worker, check, channel, extra, reset_password)
_DATA = (backup, restore, rotate_key, move, export, import_)


@click.group(commands=[*_SERVING, *_DATA], context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Put AI agents on chat platforms."""
