import click

from hermit.cli.boot import load_django


@click.command("move-to-postgres")
def move() -> None:
    """Move an embedded installation's data to PostgreSQL.

    Stop Hermit, set HERMIT_DATABASE_URL and HERMIT_REDIS_URL, and keep HERMIT_HOME as it is.
    """
    load_django()
    from hermit import environment, stores

    stores.require("hermit move-to-postgres")
    if not (environment.home() / environment.SQLITE_FILE).exists():
        raise click.ClickException(
            f"There is no embedded installation in {environment.home()}. Check HERMIT_HOME."
        )
    from hermit.operations import moving

    moved = moving.move()
    click.echo(f"Moved {moved.rows:,} rows and {moved.files:,} files.")
    click.echo(f"The old database is kept as {moved.kept}.")
    click.echo(
        "Start `hermit serve` and `hermit worker`, each with this installation's secret key."
    )
