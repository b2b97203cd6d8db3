"""What `up` and `demo` print. Text is never read as markup, and commands are never wrapped."""

from textwrap import indent

from rich.console import Console
from rich.text import Text


class Display:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)

    def heading(self, text: str) -> None:
        self._console.print(f"\n{text}", style="bold")

    def note(self, text: str) -> None:
        self._console.print(f"\n{text}", style="dim")

    def ready(self, name: str, address: str) -> None:
        self._console.print(Text.assemble(("  ready  ", "green"), f"{name:<12}", (address, "dim")))

    def command(self, line: str, *, apart: bool = False) -> None:
        if apart:
            self._console.line()
        self._console.print(Text.assemble(("  $ ", "dim"), (line, "cyan")))

    def output(self, text: str, style: str | None = None) -> None:
        self._console.print(indent(text.rstrip(), "    "), style=style)
