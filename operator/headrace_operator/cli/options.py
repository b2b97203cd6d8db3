"""Options that the commands which call the API share."""

from typing import Annotated

import typer

Namespace = Annotated[
    str | None,
    typer.Option("--namespace", "-n", help="By default HEADRACE_NAMESPACE, or the context's, or the Pod's."),
]
Everywhere = Annotated[bool, typer.Option("--all-namespaces", "-A", help="Use every namespace.")]
