"""`factory solve`."""

import click

from factory.cli import common
from factory.cli.output import print_id, say


@click.command()
@click.argument("url")
@common.org_option
@common.json_option
def solve(url: str, org: str | None, as_json: bool) -> None:
    """Make a goal from a GitHub issue, or put an existing pull request through the gate.

    Of the comments, only those by people with write access are read.

    \b
    Examples:
      factory solve https://github.com/acme/shop/issues/12
      factory solve https://github.com/acme/shop/pull/34
    """
    from factory.desk.solve import take_on

    desk = common.open_desk()
    id = take_on(desk, url, org)
    print_id(id, as_json)
    if not (as_json or desk.home.is_up):
        say("`factory run` works on it.")
