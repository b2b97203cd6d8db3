name: a nested join continues in the enclosing branch
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: outer}]}
      outer: {type: PARALLEL_GATEWAY, targetJoinId: all, outgoing: [{targetNodeId: inner}, {targetNodeId: c}]}
      inner: {type: PARALLEL_GATEWAY, targetJoinId: both, outgoing: [{targetNodeId: a}, {targetNodeId: b}]}
      a: {type: EXTERNAL_TASK, outgoing: [{targetNodeId: both}]}
      b: {type: EXTERNAL_TASK, outgoing: [{targetNodeId: both}]}
      both: {type: JOIN_GATEWAY, outgoing: [{targetNodeId: after}]}
      after: {type: EXECUTABLE_TASK, executor: after, outgoing: [{targetNodeId: all}]}
      c: {type: EXTERNAL_TASK, outgoing: [{targetNodeId: all}]}
      all: {type: JOIN_GATEWAY, outgoing: [{targetNodeId: end}]}
      end: {type: DEFAULT_END_EVENT}
steps:
  - start: {key: p, businessKey: b}
  - complete: {node: a}
  - complete: {node: b}
  - expect: {waiting: [c], calls: {after: 1}, finished: {both: [SUCCESS], all: []}}
  - complete: {node: c}
  - expect: {status: COMPLETED, finished: {all: [SUCCESS], outer: [SUCCESS]}}
---
name: a branch may be empty, be an end event, or stop at a node without flows
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: split}]}
      split:
        type: PARALLEL_GATEWAY
        targetJoinId: join
        outgoing:
          - {targetNodeId: join}
          - {targetNodeId: early}
          - {targetNodeId: last}
          - {targetNodeId: ask}
      early: {type: DEFAULT_END_EVENT, outcome: Failed}
      last: {type: EXECUTABLE_TASK, executor: last}
      ask: {type: EXTERNAL_TASK, outgoing: [{targetNodeId: join}]}
      join: {type: JOIN_GATEWAY, outgoing: [{targetNodeId: end}]}
      end: {type: DEFAULT_END_EVENT}
steps:
  - start: {key: p, businessKey: b}
  - expect: {waiting: [ask], finished: {early: [SUCCESS], last: [SUCCESS], join: []}}
  - complete: {node: ask}
  - expect: {status: COMPLETED, endNode: end, outcome: Failed, finished: {join: [SUCCESS]}}
---
name: a join outside a branch passes through, and a task follows only its first flow
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: join}]}
      join: {type: JOIN_GATEWAY, outgoing: [{targetNodeId: task}]}
      task: {type: EXECUTABLE_TASK, executor: task, outgoing: [{targetNodeId: first}, {targetNodeId: second}]}
      first: {type: EXECUTABLE_TASK, executor: first}
      second: {type: EXECUTABLE_TASK, executor: second}
steps:
  - start: {key: p, businessKey: b}
  - expect: {status: COMPLETED, endNode: first, outcome: Succeeded, calls: {first: 1, second: 0}}
---
name: two branches may rest at one node, and a loop may split again
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: split}]}
      split: {type: PARALLEL_GATEWAY, targetJoinId: join, outgoing: [{targetNodeId: ask}, {targetNodeId: ask}]}
      ask: {type: EXTERNAL_TASK, outgoing: [{targetNodeId: join}]}
      join: {type: JOIN_GATEWAY, outgoing: [{targetNodeId: again}]}
      again:
        type: EXCLUSIVE_GATEWAY
        providerType: BEAN
        providerBean: more
        outgoing:
          - {targetNodeId: split, expectedAnswer: more}
          - {targetNodeId: end, isDefault: true}
      end: {type: DEFAULT_END_EVENT}
stubs: {more: [{return: more}, {return: enough}]}
steps:
  - start: {key: p, businessKey: b}
  - expect: {waiting: [ask, ask]}
  - complete: {node: ask}
  - expect: {waiting: [ask]}
  - complete: {node: ask}
  - expect: {waiting: [ask, ask], finished: {join: [SUCCESS]}}
  - complete: {node: ask}
  - complete: {node: ask}
  - expect: {status: COMPLETED, calls: {more: 2}}
---
name: an incident holds only its branch, and the last write to a name wins
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: split}]}
      split: {type: PARALLEL_GATEWAY, targetJoinId: join, outgoing: [{targetNodeId: work}, {targetNodeId: ask}]}
      work: {type: EXECUTABLE_TASK, executor: work, retryPolicy: {strategy: LINEAR}, outgoing: [{targetNodeId: join}]}
      ask: {type: EXTERNAL_TASK, outgoing: [{targetNodeId: join}]}
      join: {type: JOIN_GATEWAY}
stubs: {work: [{fail: down}, {set: {who: work}, unset: [old]}]}
steps:
  - start: {key: p, businessKey: b, variables: {old: 1}}
  - complete: {node: ask, variables: {who: ask, kept: true}}
  - expect: {waiting: [work], incidents: [{type: FAILED_JOB, node: work}]}
  - retryIncident: {node: work, actor: operator}
  - expect: {status: COMPLETED, variables: {who: work, kept: true}, events: {INCIDENT_RESOLVED: 1}}
---
name: a gateway without flows ends the instance like any other node
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: gate}]}
      gate: {type: EXCLUSIVE_GATEWAY, providerType: VARIABLE, providerVariable: x}
steps:
  - start: {key: p, businessKey: b}
  - expect: {status: COMPLETED, finished: {gate: [SUCCESS]}, events: {GATEWAY_ANSWER_RESOLVED: 0}}
---
name: an empty answer is not null, and the first of two equal answers wins
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: gate}]}
      gate:
        type: EXCLUSIVE_GATEWAY
        providerType: VARIABLE
        providerVariable: x
        outgoing:
          - {targetNodeId: other, isDefault: true}
          - {targetNodeId: empty, expectedAnswer: ""}
          - {targetNodeId: big, expectedAnswer: "1.0E7"}
          - {targetNodeId: other, expectedAnswer: "1.0E7"}
          - {targetNodeId: none, handlesNull: true}
      other: {type: DEFAULT_END_EVENT}
      empty: {type: DEFAULT_END_EVENT}
      big: {type: DEFAULT_END_EVENT}
      none: {type: DEFAULT_END_EVENT}
steps:
  - start: {key: p, businessKey: b, variables: {x: ""}}
  - start: {key: p, businessKey: b, variables: {x: 1.0e+7}, as: big}
  - start: {key: p, businessKey: b, variables: {x: "null"}, as: word}
  - start: {key: p, businessKey: b, variables: {x: null}, as: nothing}
  - expect: {endNode: empty}
  - expect: {instance: big, endNode: big}
  - expect: {instance: word, endNode: other}
  - expect: {instance: nothing, endNode: none, variables: {x: null}}
---
name: a gateway that failed reads its variable again on the retry
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: gate}]}
      gate:
        type: EXCLUSIVE_GATEWAY
        providerType: VARIABLE
        providerVariable: x
        outgoing:
          - {targetNodeId: end, isDefault: true}
      end: {type: DEFAULT_END_EVENT}
steps:
  - start: {key: p, businessKey: b}
  - expect: {waiting: [gate], events: {RETRY_SCHEDULED: 1, GATEWAY_ANSWER_RESOLVED: 0}}
  - setVariables: {variables: {x: 1}}
  - advance: PT3M
  - expect: {status: COMPLETED, finished: {gate: [ERROR, SUCCESS]}}
---
name: a provider that fails is asked again, and cannot write variables
definitions:
  - key: p
    defaultStartPoint: start
    flowNodes:
      start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: gate}]}
      gate:
        type: EXCLUSIVE_GATEWAY
        providerType: BEAN
        providerBean: pick
        outgoing:
          - {targetNodeId: end, expectedAnswer: go}
      end: {type: DEFAULT_END_EVENT}
stubs: {pick: [{fail: down}, {return: go, set: {x: 1}}]}
steps:
  - start: {key: p, businessKey: b}
  - advance: PT3M
  - expect: {status: COMPLETED, variables: {}, calls: {pick: 2}}
