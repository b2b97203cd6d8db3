name: a message reaches one waiter, and is not kept for a later one
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: split}]}
      split: {type: PARALLEL_GATEWAY, targetJoinId: join, outgoing: [{targetNodeId: hear}, {targetNodeId: hear}]}
      hear: {type: EVENT_CATCHER, providerType: STATIC, staticKey: paid, outgoing: [{targetNodeId: join}]}
      join: {type: JOIN_GATEWAY}
steps:
  - correlate: {key: paid, rejected: true}
  - start: {key: p, businessKey: b}
  - correlate: {key: paid}
  - expect: {waiting: [hear]}
  - correlate: {key: paid}
  - correlate: {key: paid, rejected: true}
  - expect: {status: COMPLETED, events: {EXTERNAL_TASK_COMPLETED: 2, PROCESS_VARIABLE_CHANGED: 0}}
---
name: a group's keys are text, collapse, and are read once
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: hear}]}
      hear:
        type: EVENT_CATCHER
        providerType: VARIABLE
        providerVariable: ids
        catchType: GROUP
        keyPrefix: "a."
        keySuffix: " $"
steps:
  - start: {key: p, businessKey: b, variables: {ids: [1, "1", 1.50, true]}}
  - unsetVariables: {names: [ids]}
  - correlate: {key: "a.1 $", variables: {x: 1}}
  - correlate: {key: "a.1 $", variables: {x: 2}, rejected: true}
  - correlate: {key: "a.1.5 $"}
  - expect: {waiting: [hear], variables: {x: 1}, events: {EXTERNAL_TASK_COMPLETED: 0}}
  - correlate: {key: "a.true $"}
  - expect: {status: COMPLETED, finished: {hear: [SUCCESS]}, events: {EXTERNAL_TASK_COMPLETED: 1}}
---
name: several keys outside a group fail, unless they are the same
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: hear}]}
      hear: {type: EVENT_CATCHER, providerType: BEAN, providerBean: keys}
stubs: {keys: [{return: [a, b]}, {return: [a, a]}]}
steps:
  - start: {key: p, businessKey: b}
  - correlate: {key: a, rejected: true}
  - advance: PT3M
  - correlate: {key: a}
  - expect: {status: COMPLETED, calls: {keys: 2}}
---
name: a static key ignores affixes
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: hear}]}
      hear: {type: EVENT_CATCHER, providerType: STATIC, staticKey: paid, keyPrefix: x}
steps:
  - start: {key: p, businessKey: b}
  - correlate: {key: xpaid, rejected: true}
  - correlate: {key: paid}
  - expect: {status: COMPLETED}
---
name: a thrower reaches a boundary catch event, only in its own tenant
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: ask}]}
      ask: {type: EXTERNAL_TASK, boundaryEventIds: [stop]}
      stop: {type: BOUNDARY_INTERRUPTIVE_CATCH_EVENT, attachedToRef: ask, providerType: STATIC, staticKey: stop}
  - key: sender
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: send}]}
      send: {type: EVENT_THROWER, providerType: STATIC, staticKey: stop}
steps:
  - start: {key: p, businessKey: b, tenantId: a}
  - start: {key: sender, businessKey: b, as: stranger}
  - expect: {instance: stranger, waiting: [send], finished: {send: [ERROR]}}
  - start: {key: sender, businessKey: b, tenantId: a, variables: {x: 1}}
  - expect: {endNode: stop, variables: {}, finished: {ask: [INTERRUPTED], stop: [SUCCESS]}}
---
name: a child may interrupt a branch of its parent, whose failure does not reach the thrower
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: split}]}
      split: {type: PARALLEL_GATEWAY, targetJoinId: join, outgoing: [{targetNodeId: ask}, {targetNodeId: call}]}
      ask: {type: EXTERNAL_TASK, boundaryEventIds: [stop], outgoing: [{targetNodeId: join}]}
      stop:
        type: BOUNDARY_INTERRUPTIVE_CATCH_EVENT
        attachedToRef: ask
        providerType: STATIC
        staticKey: stop
        outgoing:
          - {targetNodeId: work}
      work: {type: EXECUTABLE_TASK, executor: work, outgoing: [{targetNodeId: join}]}
      call: {type: CALL_ACTIVITY_COORDINATOR, calledElement: child, outgoing: [{targetNodeId: join}]}
      join: {type: JOIN_GATEWAY}
  - key: child
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: send}]}
      send: {type: EVENT_THROWER, providerType: STATIC, staticKey: stop}
stubs: {work: [{fail: down}]}
steps:
  - start: {key: p, businessKey: b}
  - expect: {waiting: [work], children: {call: [COMPLETED]}}
