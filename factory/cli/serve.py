"""`factory serve`."""

import click

from factory.cli.output import say
from factory.host import token
from factory.host.home import Home


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=token.PORT, show_default=True, metavar="N", help="0: any free one."
)
@click.option("--allow-host", "hosts", multiple=True, metavar="NAME", help="A name that your own proxy serves it by.")
@click.option("--quiet", is_flag=True, help="Print no token, for when the output is kept in a journal.")
def serve(port: int, hosts: tuple[str, ...], quiet: bool) -> None:
    """Serve the read-only web UI on this machine's loopback. The first line is the URL to open.

    \b
    Examples:
      factory serve
      factory serve --port 8080
    """
    from factory.web import server

    def announce(address: token.Address) -> None:
        if quiet:
            say(f"{address.origin}/ (`factory status` gives the URL with its token)")
        else:
            say(f"{address.url}\nFrom another machine, first: {address.tunnel}\nCtrl-C stops it.")

    server.serve(Home.locate(), port, announce, hosts)
