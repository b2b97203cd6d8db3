apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: shop, namespace: flux-system}
spec:
  url: https://git.example.com/shop/deploy.git
  ref: {branch: main}
  interval: 1m
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: shop-processes, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: shop}
  path: ./processes
  targetNamespace: shop
  prune: true
  wait: true
  interval: 10m
  timeout: 1m
  retryInterval: 30s  # The CRDs may not be there yet.
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: shop-approval, namespace: flux-system}
spec:
  dependsOn: [{name: shop-processes}]
  sourceRef: {kind: GitRepository, name: shop}
  path: ./approval
  targetNamespace: shop
  prune: true
  wait: true
  interval: 10m
  # Short, since a commit that holds the approval is applied only after the wait under way has ended.
  timeout: 1m
  retryInterval: 30s
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: shop-rollout, namespace: flux-system}
spec:
  # Keep both on one source: Flux then waits for the approval of the same commit.
  dependsOn: [{name: shop-approval}]
  sourceRef: {kind: GitRepository, name: shop}
  path: ./rollout
  targetNamespace: shop
  prune: true
  wait: true
  interval: 10m
  timeout: 5m
