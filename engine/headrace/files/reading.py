"""From a path to its documents."""

from os import PathLike
from pathlib import Path

from headrace import limits
from headrace.errors import InvalidInput, LimitExceeded
from headrace.files.document import Document
from headrace.files.json_text import read_json
from headrace.files.yaml_text import read_yaml


def read_documents(path: str | PathLike[str]) -> list[Document]:
    """Every document that is not empty. `.kikwi` and `.json` files are JSON; any other is YAML."""
    path = Path(path)
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(limits.REQUEST_BYTES + 1)
    except OSError as error:
        raise InvalidInput(f"{path}: cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path}: is not UTF-8 text. Save it with the UTF-8 encoding.") from None
    if len(text) > limits.REQUEST_BYTES:
        raise LimitExceeded(f"{path}: is larger than the limit of {limits.REQUEST_BYTES // limits.MIB} MiB.")
    if path.suffix.lower() in (".kikwi", ".json"):
        return [read_json(path, text)]
    return read_yaml(path, text)
