# An order is checked, reviewed by a person if it is risky, paid for and shipped.
# Its tasks are carried out by handlers.py.
apiVersion: headrace.io/v1alpha1
kind: ProcessDefinition
metadata:
  name: order
spec:
  name: Order fulfilment
  outputs: [risk, paidBy, parcel]  # No other variable appears in a status.
  flowNodes:
    placed:
      type: DEFAULT_START_EVENT
      outgoing: [{targetNodeId: checks}]

    # Both checks run at once.
    checks:
      type: PARALLEL_GATEWAY
      targetJoinId: checked
      outgoing: [{targetNodeId: check-stock}, {targetNodeId: assess-risk}]
    check-stock:
      type: EXECUTABLE_TASK
      executor: checkStock
      outgoing: [{targetNodeId: checked}]
    assess-risk:
      type: EXECUTABLE_TASK
      executor: assessRisk
      outgoing: [{targetNodeId: checked}]
    checked:
      type: JOIN_GATEWAY
      outgoing: [{targetNodeId: is-risky}]

    is-risky:
      type: EXCLUSIVE_GATEWAY
      providerType: VARIABLE
      providerVariable: risk
      outgoing:
        - {targetNodeId: charge-card, expectedAnswer: LOW}
        - {targetNodeId: review, isDefault: true, handlesNull: true}

    # A person has two days to decide, through spec.completions or the API.
    review:
      type: EXTERNAL_TASK
      name: Review the order
      allowSpecCompletion: true
      boundaryEventIds: [deadline]
      outgoing: [{targetNodeId: is-approved}]
    deadline:
      type: BOUNDARY_INTERRUPTIVE_TIMER
      attachedToRef: review
      providerType: STATIC
      staticValue: P2D
      outgoing: [{targetNodeId: expired}]
    is-approved:
      type: EXCLUSIVE_GATEWAY
      providerType: VARIABLE
      providerVariable: approved
      outgoing:
        - {targetNodeId: charge-card, expectedAnswer: "true"}
        - {targetNodeId: rejected, isDefault: true}
        - {targetNodeId: review, handlesNull: true}  # No decision was given, so ask again.

    # A technical failure is retried. A declined card is a business error, with a path of its own.
    charge-card:
      type: EXECUTABLE_TASK
      executor: chargeCard
      retryPolicy: {strategy: EXPONENTIAL_BACKOFF, initialInterval: PT2S, maxAttempts: 5}
      boundaryEventIds: [card-declined]
      outgoing: [{targetNodeId: ship}]
    card-declined:
      type: BOUNDARY_ERROR_HANDLER
      attachedToRef: charge-card
      errorCode: CARD_DECLINED
      outgoing: [{targetNodeId: send-invoice}]
    send-invoice:
      type: EXECUTABLE_TASK
      executor: sendInvoice
      outgoing: [{targetNodeId: ship}]

    ship:
      type: EXECUTABLE_TASK
      executor: ship
      outgoing: [{targetNodeId: shipped}]

    shipped: {type: DEFAULT_END_EVENT}
    rejected: {type: DEFAULT_END_EVENT, outcome: Failed}
    expired: {type: DEFAULT_END_EVENT, outcome: Failed}
