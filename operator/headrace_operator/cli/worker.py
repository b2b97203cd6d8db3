"""`headrace worker`"""

from typing import Annotated

import typer

from headrace_operator.cli.options import Everywhere, Namespace

commands = typer.Typer()


@commands.command(rich_help_panel="Programs")
def worker(
    target: Annotated[
        str,
        typer.Argument(metavar="MODULE:NAME", help="A Handlers object: app:handlers, or app.py:handlers."),
    ],
    concurrency: Annotated[int, typer.Option(min=1, help="How many jobs to run at once.")] = 16,
    lease_seconds: Annotated[
        float, typer.Option(min=1, max=86_400, help="How soon a dead worker's jobs go to another.")
    ] = 30,
    drain_seconds: Annotated[float, typer.Option(min=0, help="How long jobs may finish after SIGTERM.")] = 25,
    namespace: Namespace = None,
    everywhere: Everywhere = False,
) -> None:
    """Run Python handlers against the API, until SIGTERM or Ctrl-C."""
    from headrace_operator.cli.working import run_worker

    run_worker(target, namespace, everywhere, concurrency, lease_seconds, drain_seconds)
