"""Running Hermit, and checking that it can run."""

import click

from hermit.cli.boot import load_django, load_installation


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", default=8000, show_default=True, type=click.IntRange(0, 65535))
def serve(host: str, port: int) -> None:
    """Migrate, then serve the panel, the API, webhooks and channels."""
    load_django()
    from hermit import server

    server.serve(host, port)


@click.command()
def worker() -> None:
    """Run turns for a scaled-out installation."""
    load_django()
    from hermit import server

    server.work()


@click.command()
def check() -> None:
    """Import every plugin, and validate the settings and stored configs.

    It opens no platform connection, changes no row, and fails if anything is wrong.
    """
    import logging

    logging.getLogger("hermit.plugins").disabled = True
    load_installation()
    from hermit.operations import preflight

    colours = {preflight.OK: "green", preflight.WARNING: "yellow", preflight.FAILED: "red"}
    failures = 0
    for outcome, text in preflight.run():
        click.echo(f"{click.style(outcome.ljust(7), fg=colours[outcome])} {text}")
        failures += outcome == preflight.FAILED
    if failures:
        raise click.ClickException(f"{failures} {'check' if failures == 1 else 'checks'} failed.")
    click.echo("Ready to serve.")
