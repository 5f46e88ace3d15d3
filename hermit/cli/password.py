import secrets

import click

from hermit.cli.boot import as_operator


@click.command("reset-password")
@click.argument("username", required=False)
def reset_password(username: str | None) -> None:
    """Give an operator a new password, and lift their lockout.

    USERNAME may be left out if there is only one operator.
    """
    with as_operator():
        from hermit import installation
        from hermit.accounts import operators, team

        installation.prepare()
        everyone = {operator.username: operator for operator in team.listed()}
        if not everyone:
            raise click.ClickException(
                "There is no operator yet. Open the link that `hermit serve` prints."
            )
        only = next(iter(everyone)) if len(everyone) == 1 else ""
        name = operators.canonical(username or only)
        if name not in everyone:
            raise click.ClickException(f"Name one of the operators: {', '.join(everyone)}.")
        password = "-".join(secrets.token_hex(3) for _ in range(4))
        team.change(everyone[name], password=password)
    click.echo(f"The password of {name} is now: {password}")
    click.echo("Sign in with it, then change it under Settings.")
