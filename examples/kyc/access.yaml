# Two officers and a worker. In a real cluster the officers are users, in a group of your identity provider.
apiVersion: v1
kind: Namespace
metadata: {name: compliance}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: first-officer, namespace: compliance}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: second-officer, namespace: compliance}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kyc-worker, namespace: default}
---
# Without `get` on sensitivevariables, and without `update` on processinstances.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kyc-officer, namespace: default}
rules:
  - {apiGroups: [headrace.io], resources: [processinstances], verbs: [create, get, list]}
  - {apiGroups: [headrace.io], resources: [tasks], verbs: [get, list, update]}
  - {apiGroups: [headrace.io], resources: [history], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kyc-officer, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kyc-officer}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:serviceaccounts:compliance"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: kyc-worker, namespace: default}
rules:
  - {apiGroups: [headrace.io], resources: [jobs], resourceNames: [checkDocument, openAccount], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: kyc-worker, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kyc-worker}
subjects: [{kind: ServiceAccount, name: kyc-worker, namespace: default}]
