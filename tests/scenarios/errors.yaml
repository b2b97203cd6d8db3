name: an error handler's flows all run and meet once at a join
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: pay}]}
      pay: {type: EXECUTABLE_TASK, executor: pay, boundaryEventIds: [declined]}
      declined:
        type: BOUNDARY_ERROR_HANDLER
        attachedToRef: pay
        errorCode: DECLINED
        outgoing:
          - {targetNodeId: ask}
          - {targetNodeId: tell}
      ask: {type: EXTERNAL_TASK, outgoing: [{targetNodeId: join}]}
      tell: {type: EXECUTABLE_TASK, executor: tell, outgoing: [{targetNodeId: join}]}
      join: {type: JOIN_GATEWAY, outgoing: [{targetNodeId: after}]}
      after: {type: EXECUTABLE_TASK, executor: after}
stubs: {pay: [{set: {tried: true}, businessError: DECLINED}]}
steps:
  - start: {key: p, businessKey: b}
  - expect: {waiting: [ask], variables: {tried: true}, calls: {tell: 1, after: 0}}
  - complete: {node: ask}
  - expect: {status: COMPLETED, calls: {after: 1}, finished: {pay: [INTERRUPTED], declined: [SUCCESS]}}
---
name: an error handler's flows count as one branch of the enclosing split
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: split}]}
      split: {type: PARALLEL_GATEWAY, targetJoinId: join, outgoing: [{targetNodeId: pay}, {targetNodeId: other}]}
      pay: {type: EXECUTABLE_TASK, executor: pay, boundaryEventIds: [declined], outgoing: [{targetNodeId: join}]}
      declined:
        type: BOUNDARY_ERROR_HANDLER
        attachedToRef: pay
        commitAfter: true
        outgoing:
          - {targetNodeId: stop}
          - {targetNodeId: ask}
      stop: {type: DEFAULT_END_EVENT}
      ask: {type: EXTERNAL_TASK, outgoing: [{targetNodeId: join}]}
      other: {type: EXTERNAL_TASK, outgoing: [{targetNodeId: join}]}
      join: {type: JOIN_GATEWAY}
stubs: {pay: [{businessError: ANY}]}
steps:
  - start: {key: p, businessKey: b}
  - complete: {node: other}
  - expect: {waiting: [ask]}
  - complete: {node: ask}
  - expect: {status: COMPLETED, finished: {join: [SUCCESS]}}
---
name: a business error on a later attempt is caught, and a new visit has all its attempts
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: pay}]}
      pay:
        type: EXECUTABLE_TASK
        executor: pay
        boundaryEventIds: [again]
        retryPolicy: {strategy: LINEAR, maxRetries: 2}
      again: {type: BOUNDARY_ERROR_HANDLER, attachedToRef: pay, outgoing: [{targetNodeId: pay}]}
stubs: {pay: [{fail: down}, {businessError: AGAIN}, {fail: down}, {}]}
steps:
  - start: {key: p, businessKey: b}
  - advance: PT2M
  - expect: {status: COMPLETED, finished: {pay: [ERROR, INTERRUPTED, ERROR, SUCCESS]}}
---
name: an unmatched business error drops its writes, and its incident can be retried
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: pay}]}
      pay: {type: EXECUTABLE_TASK, executor: pay, boundaryEventIds: [declined]}
      declined: {type: BOUNDARY_ERROR_HANDLER, attachedToRef: pay, errorCode: DECLINED}
stubs: {pay: [{set: {x: 1}, businessError: declined}, {}]}
steps:
  - start: {key: p, businessKey: b}
  - expect: {variables: {}, incidents: [{type: UNHANDLED_BUSINESS_ERROR, node: pay}]}
  - retryIncident: {node: pay}
  - retryIncident: {node: pay, rejected: true}
  - expect: {status: COMPLETED, finished: {pay: [ERROR, SUCCESS]}}
---
name: an external task with an unmatched error opens again on a retry, and keeps its deadline
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: ask}]}
      ask: {type: EXTERNAL_TASK, boundaryEventIds: [late]}
      late: {type: BOUNDARY_INTERRUPTIVE_TIMER, attachedToRef: ask, providerType: STATIC, staticValue: PT1H}
steps:
  - start: {key: p, businessKey: b}
  - complete: {node: ask, businessError: ODD}
  - complete: {node: ask, rejected: true}
  - advance: PT30M
  - retryIncident: {node: ask}
  - complete: {node: ask, businessError: ODD}
  - advance: PT30M
  - expect: {status: COMPLETED, endNode: late, incidents: [], events: {INCIDENT_CREATED: 2, INCIDENT_RESOLVED: 1}}
---
name: a policy allows at least one attempt, and may retry without a pause
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: split}]}
      split: {type: PARALLEL_GATEWAY, targetJoinId: join, outgoing: [{targetNodeId: none}, {targetNodeId: eager}]}
      none:
        type: EXECUTABLE_TASK
        executor: none
        retryPolicy: {strategy: LINEAR, maxRetries: 0}
        outgoing:
          - {targetNodeId: join}
      eager:
        type: EXECUTABLE_TASK
        executor: eager
        retryPolicy: {strategy: LINEAR, maxRetries: 4, intervals: [PT0S]}
        outgoing:
          - {targetNodeId: join}
      join: {type: JOIN_GATEWAY}
stubs: {none: [{fail: down}], eager: [{fail: down}]}
steps:
  - start: {key: p, businessKey: b}
  - expect: {calls: {none: 1, eager: 4}, events: {INCIDENT_CREATED: 2, RETRY_SCHEDULED: 3}}
---
name: backoff is counted in whole milliseconds
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: work}]}
      work:
        type: EXECUTABLE_TASK
        executor: work
        retryPolicy: {strategy: EXPONENTIAL_BACKOFF, maxRetries: 3, initialInterval: PT0.003S, multiplier: 1.5}
stubs: {work: [{fail: down}]}
steps:
  - start: {key: p, businessKey: b}
  - advance: PT0.006S
  - expect: {calls: {work: 2}}
  - advance: PT0.001S
  - expect: {calls: {work: 3}}
---
name: commands that make no sense are refused
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: ask}]}
      ask: {type: EXTERNAL_TASK}
steps:
  - start: {key: unknown, businessKey: b, rejected: true}
  - start: {key: p, rejected: true}
  - start: {key: p, businessKey: null, rejected: true}
  - start: {key: p, businessKey: " ", rejected: true}
  - start: {key: p, businessKey: b}
  - claim: {node: ask, assignee: clerk}
  - unclaim: {node: ask}
  - complete: {node: ask, tenantId: other, rejected: true}
  - complete: {node: ask}
  - claim: {node: ask, assignee: clerk, rejected: true}
  - setVariables: {variables: {x: 1}, rejected: true}
  - unsetVariables: {names: [x], rejected: true}
