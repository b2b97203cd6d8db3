name: unknown fields, nulls and leftovers have no effect
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: ask}]}
      ask:
        type: EXTERNAL_TASK
        colour: red
        providerType: BEAN
        providerBean: unused
        commitBefore: null
        boundaryEventIds: null
        boundaryEvents: []
        outgoing:
          - {targetNodeId: end, transitionType: automated}
      end: {type: DEFAULT_END_EVENT, id: other}
steps:
  - start: {key: p, businessKey: b}
  - complete: {node: ask}
  - expect: {status: COMPLETED}
---
name: a definition needs nodes
definitions:
  - {key: p, defaultStartPoint: start}
invalid: true
---
name: a definition needs a key
definitions:
  - {defaultStartPoint: start, flowNodes: {start: {type: DEFAULT_START_EVENT}}}
invalid: true
---
name: a flow needs a target that exists
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: nowhere}]}
invalid: true
---
name: a split needs a join that exists
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: split}]}
      split: {type: PARALLEL_GATEWAY, targetJoinId: nowhere, outgoing: [{targetNodeId: end}]}
      end: {type: DEFAULT_END_EVENT}
invalid: true
---
name: an executor cannot be blank
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: work}]}
      work: {type: EXECUTABLE_TASK, executor: " "}
invalid: true
---
name: a retry interval must be a duration
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: work}]}
      work: {type: EXECUTABLE_TASK, executor: work, retryPolicy: {strategy: LINEAR, intervals: [5s]}}
invalid: true
---
name: a timer's provider must exist
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: wait}]}
      wait: {type: TIMER_TASK, providerType: BEAN, providerBean: due}
invalid: true
---
name: enum values are case-sensitive
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: hear}]}
      hear: {type: EVENT_CATCHER, providerType: STATIC, staticKey: paid, catchType: standalone}
invalid: true
