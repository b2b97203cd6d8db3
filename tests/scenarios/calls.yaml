name: children count on across visits, and a sequence sees the parent's present variables
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: call}]}
      call:
        type: CALL_ACTIVITY_COORDINATOR
        calledElement: child
        collectionVariable: items
        elementVariable: item
        iterationMode: SEQUENTIAL
        outgoing:
          - {targetNodeId: again}
      again: {type: EXTERNAL_TASK, outgoing: [{targetNodeId: call}]}
  - key: child
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: ask}]}
      ask: {type: EXTERNAL_TASK}
steps:
  - start: {key: p, businessKey: b, as: main, tenantId: a, variables: {items: [null, {k: 1}]}}
  - expect: {instance: main/call/0, businessKey: "b#0", variables: {items: [null, {k: 1}], item: null}}
  - setVariables: {variables: {items: [z]}}
  - complete: {node: ask, instance: main/call/0, tenantId: null, rejected: true}
  - complete: {node: ask, instance: main/call/0}
  - expect: {instance: main/call/1, businessKey: "b#1", variables: {items: [z], item: {k: 1}}}
  - complete: {node: ask, instance: main/call/1}
  - complete: {node: again}
  - expect: {instance: main/call/2, businessKey: "b#0"}
  - expect: {waiting: [call], children: {call: [COMPLETED, COMPLETED, ACTIVE]}}
---
name: a child's incident leaves its parent waiting, until a timeout cancels it
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: call}]}
      call: {type: CALL_ACTIVITY_COORDINATOR, calledElement: child, boundaryEventIds: [late]}
      late: {type: BOUNDARY_INTERRUPTIVE_TIMER, attachedToRef: call, providerType: STATIC, staticValue: PT1H}
  - key: child
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: work}]}
      work: {type: EXECUTABLE_TASK, executor: work}
stubs: {work: [{fail: down}]}
steps:
  - start: {key: p, businessKey: b, as: main}
  - advance: PT6M
  - expect: {waiting: [call], incidents: []}
  - expect: {instance: main/call/0, businessKey: b, incidents: [{type: FAILED_JOB, node: work}]}
  - advance: PT1H
  - expect: {instance: main/call/0, status: CANCELLED, incidents: [], events: {PROCESS_INSTANCE_FINISHED: 1}}
  - retryIncident: {instance: main/call/0, node: work, rejected: true}
---
name: a collection that is no list fails, and older content deployed last is the latest
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: call}]}
      call: {type: CALL_ACTIVITY_COORDINATOR, calledElement: child, collectionVariable: items}
  - key: child
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: old}]}
      old: {type: EXTERNAL_TASK}
  - key: child
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: new}]}
      new: {type: EXTERNAL_TASK}
  - key: child
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: old}]}
      old: {type: EXTERNAL_TASK}
steps:
  - start: {key: p, businessKey: b, as: main, variables: {items: text}}
  - advance: PT6M
  - expect: {incidents: [{type: FAILED_JOB, node: call}], children: {call: []}}
  - setVariables: {variables: {items: [1]}}
  - retryIncident: {node: call}
  - expect: {instance: main/call/0, waiting: [old], variables: {items: [1]}}
---
name: a side flow's child is cancelled when the instance ends
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: ask}]}
      ask: {type: EXTERNAL_TASK, boundaryEventIds: [remind]}
      remind:
        type: BOUNDARY_NON_INTERRUPTIVE_TIMER
        attachedToRef: ask
        schedulePolicy: {type: RATE_DURATION, expression: PT1H}
        outgoing:
          - {targetNodeId: call}
      call: {type: CALL_ACTIVITY_COORDINATOR, calledElement: child}
  - key: child
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: wait}]}
      wait: {type: EXTERNAL_TASK}
steps:
  - start: {key: p, businessKey: b}
  - advance: PT2H
  - complete: {node: ask}
  - expect: {status: COMPLETED, children: {call: [CANCELLED, CANCELLED]}, finished: {call: []}}
---
name: an error that the caller catches cancels the child and its siblings, and returns nothing
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: call}]}
      call:
        type: CALL_ACTIVITY_COORDINATOR
        calledElement: child
        collectionVariable: items
        maxParallel: 2
        outputVariables: [x]
        boundaryEventIds: [caught]
      caught: {type: BOUNDARY_ERROR_HANDLER, attachedToRef: call, errorCode: REFUSED}
  - key: child
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: ask}]}
      ask: {type: EXTERNAL_TASK}
steps:
  - start: {key: p, businessKey: b, as: main, variables: {items: [1, 2, 3, 4]}}
  - complete: {node: ask, instance: main/call/0, variables: {x: 1}}
  - complete: {node: ask, instance: main/call/1, businessError: REFUSED}
  - expect: {endNode: caught, variables: {items: [1, 2, 3, 4]}, children: {call: [COMPLETED, CANCELLED, CANCELLED]}}
