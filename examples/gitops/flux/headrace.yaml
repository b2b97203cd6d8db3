apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: headrace, namespace: flux-system}
spec:
  url: https://git.example.com/platform/headrace.git
  ref: {branch: main}  # Pin the commit that your image was built from.
  interval: 10m
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: headrace, namespace: flux-system}
spec:
  releaseName: headrace
  targetNamespace: headrace
  storageNamespace: headrace
  interval: 10m
  chart:
    spec:
      chart: ./charts/headrace
      sourceRef: {kind: GitRepository, name: headrace}
      reconcileStrategy: Revision
  driftDetection: {mode: enabled}
  values:
    image: {repository: registry.example.com/headrace}
    mongodb: {existingSecret: headrace-mongodb}
    outbox: {ttl: P365D}
    namespaces: [shop]
