# A new customer's document is checked, their name is screened, and a second person decides on a match.
apiVersion: headrace.io/v1alpha1
kind: ProcessDefinition
metadata:
  name: kyc
spec:
  name: Know your customer
  sensitiveVariables: [passportNumber]  # Workers get it. People need a grant to see it.
  flowNodes:
    applied:
      type: DEFAULT_START_EVENT
      outgoing: [{targetNodeId: check-document}]

    # A remote worker does this: see handlers.py.
    check-document:
      type: EXECUTABLE_TASK
      executor: checkDocument
      boundaryEventIds: [bad-document]
      outgoing: [{targetNodeId: screen}]
    bad-document:
      type: BOUNDARY_ERROR_HANDLER
      attachedToRef: check-document
      errorCode: DOCUMENT_INVALID
      outgoing: [{targetNodeId: rejected}]

    # The engine does this, with no code of ours. watchlist.py stands in for the service.
    screen:
      type: EXECUTABLE_TASK
      executor: headrace/http
      with:
        method: POST
        url: http://127.0.0.1:8099/screenings
        body: {name: "${name}"}
        timeout: PT5S
        result: {matches: "${response.body.matches}"}
      retryPolicy: {strategy: EXPONENTIAL_BACKOFF, initialInterval: PT1S, maxAttempts: 3}
      outgoing: [{targetNodeId: is-clear}]
    is-clear:
      type: EXCLUSIVE_GATEWAY
      providerType: CEL
      expression: "size(matches) == 0 ? 'CLEAR' : 'MATCH'"
      outgoing:
        - {targetNodeId: open-account, expectedAnswer: CLEAR}
        - {targetNodeId: review, isDefault: true}

    # Four eyes: an officer decides, but never the one who took the application.
    review:
      type: EXTERNAL_TASK
      name: Review the match
      candidateGroups: ["system:serviceaccounts:compliance"]
      notActorOf: [applied]
      writableVariables: [decision, reason]
      outgoing: [{targetNodeId: is-approved}]
    is-approved:
      type: EXCLUSIVE_GATEWAY
      providerType: VARIABLE
      providerVariable: decision
      outgoing:
        - {targetNodeId: open-account, expectedAnswer: approve}
        - {targetNodeId: rejected, expectedAnswer: reject}
        - {targetNodeId: review, isDefault: true, handlesNull: true}  # No clear decision, so ask again.

    open-account:
      type: EXECUTABLE_TASK
      executor: openAccount
      outgoing: [{targetNodeId: accepted}]

    accepted: {type: DEFAULT_END_EVENT}
    rejected: {type: DEFAULT_END_EVENT, outcome: Failed}
