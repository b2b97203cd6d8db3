# Apply this in the namespace of the processes. It expects the release `headrace` in the namespace `headrace`.
apiVersion: v1
kind: ServiceAccount
metadata: {name: worker}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: worker}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: headrace-worker}
subjects: [{kind: ServiceAccount, name: worker}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      serviceAccountName: worker
      # The worker never calls Kubernetes. Its token is good for Headrace alone.
      automountServiceAccountToken: false
      # A Service named `headrace` would otherwise add variables that start with HEADRACE_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: localhost/headrace-worker:dev
          env:
            - {name: HEADRACE_URL, value: "http://headrace.headrace:8080"}
            - name: HEADRACE_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          resources:
            requests: {cpu: 10m, memory: 96Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: token, mountPath: /var/run/secrets/headrace.io, readOnly: true}
      volumes:
        - name: token
          projected:
            sources:
              - serviceAccountToken: {audience: headrace, path: token}
