"""The conditions that searches put on documents."""

import json
import re
from collections.abc import Collection, Mapping
from datetime import datetime

from bson import MinKey

from headrace.common.variables import Variables
from headrace.interpreter.state import Status
from headrace.store.codec import FLAG_PATTERNS
from headrace.store.mongo.queries.paging import Scan
from headrace.store.records import Document
from headrace.store.variable_index import term, term_range

# The values that a field may have. None is any.
Among = Collection[str | None] | None

# Without bounds on an index's first field, MongoDB uses none of the later ones.
ANY_VALUE: Document = {"$gte": MinKey()}
# Asking for null itself would make MongoDB read every document.
NO_TEXT: Document = {"$not": {"$gte": ""}}

_VARIABLES_TRIED = 4  # as the way into the index, of each kind


def among(**fields: Collection[object] | None) -> Document:
    return {name: {"$in": list(values)} for name, values in fields.items() if values is not None}


def in_tenants(tenants: Among) -> Document:
    return {"tenantId": ANY_VALUE} if tenants is None else among(tenantId=tenants)


def flag_condition(flag: str, wanted: bool) -> Document:
    """Reads the state, since `flags` can be out of date where the first release has written."""
    status, pattern = FLAG_PATTERNS[flag]
    holds = {"status": status.value, "state": re.compile(pattern)}
    return holds if wanted else {"$nor": [holds]}


def overdue_condition(limits: Mapping[datetime, Collection[str]], wanted: bool) -> Document:
    """`limits` has the versions whose instances are overdue if they started before each moment."""
    late: list[Document] = [
        among(processDefinitionId=ids) | {"status": Status.ACTIVE.value, "startedAt": {"$lt": moment}}
        for moment, ids in limits.items()
    ]
    return {"$or" if wanted else "$nor": late or [among(_id=[])]}


def variable_conditions(
    values: Variables, names: Collection[str], *, match_text: bool
) -> tuple[list[Document], list[Scan]]:
    """Returns the conditions that these variables have these values, and that those exist."""
    equal: dict[str, Document] = {}
    for name, text in values.items():
        spellings = [text, json.dumps(text)] if match_text and text[0] not in '"[{' else [text]
        equal[name] = {"$in": [term(name, it) for it in spellings]}
    present = {name: dict(zip(("$gte", "$lte"), term_range(name), strict=True)) for name in names}
    conditions: list[Document] = [
        {"variables": {"$elemMatch": {"term": match, "name": name}}}
        for name, match in (*equal.items(), *present.items())
    ]
    by_value = [Scan("value_idx", {"variables.term": it}) for it in equal.values()]
    # Each value of a name is a run of its own.
    by_name = [
        Scan("value_idx", {"variables": {"$elemMatch": {"term": it}}}, ordered=False)
        for it in present.values()
    ]
    return conditions, by_value[:_VARIABLES_TRIED] + by_name[:_VARIABLES_TRIED]
