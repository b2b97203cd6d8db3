"""The CRDs and examples that come with Headrace."""

from pathlib import Path
from typing import Literal

_PACKAGE = Path(__file__).resolve().parents[1]


def shipped(folder: Literal["crds", "examples"]) -> Path:
    """A wheel holds these inside the package; a checkout has them at its root."""
    packaged = _PACKAGE / "shipped"
    return (packaged if packaged.is_dir() else _PACKAGE.parents[1]) / folder
