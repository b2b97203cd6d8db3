apiVersion: headrace.io/v1alpha1
kind: ProcessDefinition
metadata: {name: upload}
spec:
  outputs: [size]
  flowNodes:
    start: {type: DEFAULT_START_EVENT, outgoing: [{targetNodeId: describe}]}
    describe: {type: EXECUTABLE_TASK, executor: describeUpload, outgoing: [{targetNodeId: done}]}
    done: {type: DEFAULT_END_EVENT}
---
apiVersion: headrace.io/v1alpha1
kind: ProcessInstance
metadata: {name: upload-1}
spec:
  processDefinitionKey: upload
  variables: {bytes: 3500000}
