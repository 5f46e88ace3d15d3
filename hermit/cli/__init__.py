"""The `hermit` command. Commands import what they need when they run, so that help is instant."""

import click

from hermit import __version__
from hermit.cli.channel import channel
from hermit.cli.check import check
from hermit.cli.data import backup, export, import_, restore, rotate_key
from hermit.cli.extra import extra
from hermit.cli.move import move
from hermit.cli.password import reset_password
from hermit.cli.serve import serve
from hermit.cli.worker import worker


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def main() -> None:
    """Put AI agents on chat platforms."""


main.add_command(serve)
main.add_command(worker)
main.add_command(move)
main.add_command(check)
main.add_command(channel)
main.add_command(extra)
for command in (backup, restore, export, import_, rotate_key, reset_password):
    main.add_command(command)
