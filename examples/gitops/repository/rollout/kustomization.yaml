# The Deployment alone, for Flux, which applies the approval in a Kustomization of its own.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../release]
patches:
  - patch: |
      $patch: delete
      apiVersion: headrace.io/v1alpha1
      kind: ProcessInstance
      metadata: {name: storefront}
