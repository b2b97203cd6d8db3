"""The three long-running programs. HEADRACE_* variables configure them."""

import typer

commands = typer.Typer()
_PANEL = "Programs"


@commands.command(rich_help_panel=_PANEL)
def serve() -> None:
    """Run the engine: the HTTP API, jobs and timers."""
    from headrace_operator.programs.serve import main

    main()


@commands.command(rich_help_panel=_PANEL)
def operator() -> None:
    """Turn ProcessDefinitions and ProcessInstances into engine commands."""
    from headrace_operator.programs.operator import main

    main()


@commands.command(rich_help_panel=_PANEL)
def sidecar() -> None:
    """Keep the status of every ProcessInstance true."""
    from headrace_operator.programs.sidecar import main

    main()
