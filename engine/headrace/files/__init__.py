"""Reads definitions, manifests and scenarios from `.kikwi`, JSON and YAML files."""

from headrace.files.definitions import definition_in, read_definitions
from headrace.files.document import Document
from headrace.files.reading import read_documents

__all__ = ["Document", "definition_in", "read_definitions", "read_documents"]
