"""Draws the document of a valid definition."""

from headrace.diagram.mermaid import to_mermaid
from headrace.diagram.svg import to_svg

__all__ = ["to_mermaid", "to_svg"]
