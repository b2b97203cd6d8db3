apiVersion: headrace.io/v1alpha1
kind: ProcessDefinition
metadata: {name: release-approval}
spec:
  outputs: [image, approved]
  flowNodes:
    proposed: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: review}]}
    review:
      type: EXTERNAL_TASK
      name: Approve the release
      allowSpecCompletion: true
      boundaryEventIds: [deadline]
      outgoing: [{targetNodeId: is-approved}]
    deadline:
      type: BOUNDARY_INTERRUPTIVE_TIMER
      attachedToRef: review
      providerType: STATIC
      staticValue: P3D
      outgoing: [{targetNodeId: expired}]
    is-approved:
      type: EXCLUSIVE_GATEWAY
      providerType: VARIABLE
      providerVariable: approved
      outgoing:
        - {targetNodeId: released, expectedAnswer: "true"}
        - {targetNodeId: rejected, isDefault: true, handlesNull: true}
    released: {type: DEFAULT_END_EVENT}
    rejected: {type: DEFAULT_END_EVENT, outcome: Failed}
    expired: {type: DEFAULT_END_EVENT, outcome: Failed}
