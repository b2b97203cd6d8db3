"""The worker's tasks in definition.yaml. Real ones would call a document checker and a bank's ledger."""

import re

from headrace import BusinessError, Handlers

handlers = Handlers()


@handlers.task("checkDocument")
async def check_document(task):
    if not re.fullmatch(r"[A-Z0-9]{6,9}", str(task.variables.get("passportNumber", ""))):
        raise BusinessError("DOCUMENT_INVALID", "A passport number has 6 to 9 capitals and digits")


@handlers.task("openAccount")
async def open_account(task):
    # The key is the same on every attempt, so a repeat names the same account.
    task.variables["account"] = f"account-{task.idempotency_key[-8:]}"
