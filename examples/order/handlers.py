"""The tasks of definition.yaml. Real ones would call a warehouse, a bank and a carrier."""

from headrace import BusinessError, Handlers

handlers = Handlers()

STOCK = {"kettle": 120, "espresso machine": 6}
REVIEW_ABOVE = 1000


@handlers.task("checkStock")
async def check_stock(task):
    in_stock = STOCK.get(task.variables["item"], 0)
    task.variables["backordered"] = max(0, task.variables["quantity"] - in_stock)


@handlers.task("assessRisk")
async def assess_risk(task):
    task.variables["risk"] = "HIGH" if task.variables["amount"] > REVIEW_ABOVE else "LOW"


@handlers.task("chargeCard")
async def charge_card(task):
    if task.variables["amount"] > task.variables["cardLimit"]:
        raise BusinessError("CARD_DECLINED", "The amount is over the card's limit")
    # A handler may run again after a crash. This key stays the same, so the bank can charge once.
    task.variables["chargeReference"] = task.idempotency_key
    task.variables["paidBy"] = "card"


@handlers.task("sendInvoice")
async def send_invoice(task):
    task.variables["paidBy"] = "invoice"


@handlers.task("ship")
async def ship(task):
    task.variables["parcel"] = f"parcel-{task.business_key.removeprefix('order-')}"
