# No Application has a finalizer, so deleting one deletes no resource and cancels no run.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: headrace, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform/headrace.git
    targetRevision: main  # Pin the commit that your image was built from.
    path: charts/headrace
    helm:
      releaseName: headrace
      valuesObject:
        image: {repository: registry.example.com/headrace}
        mongodb: {existingSecret: headrace-mongodb}
        outbox: {ttl: P365D}
        namespaces: [shop]
  destination: {server: "https://kubernetes.default.svc", namespace: headrace}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
---
# Apart from the release, so that a sync which waits for an approval holds up no definition.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop-processes, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://git.example.com/shop/deploy.git
    targetRevision: main
    path: processes
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
    retry:  # The CRDs may not be there yet.
      limit: 10
      backoff: {duration: 10s, factor: 2, maxDuration: 3m}
---
# The approval is wave 0 and the Deployment is wave 1.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop-release, namespace: argocd}
spec:
  project: default
  source:
    repoURL: https://git.example.com/shop/deploy.git
    targetRevision: main
    path: release
  destination: {server: "https://kubernetes.default.svc", namespace: shop}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [ServerSideApply=true]
