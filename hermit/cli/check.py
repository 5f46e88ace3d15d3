import click

from hermit.cli.boot import load_installation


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
