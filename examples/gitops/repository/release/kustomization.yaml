# The approval and the Deployment together, for Argo CD.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../approval, deployment.yaml]
replacements:
  - source: {kind: ProcessInstance, name: storefront, fieldPath: spec.variables.image}
    targets:
      - select: {kind: Deployment, name: storefront}
        fieldPaths: ["spec.template.spec.containers.[name=storefront].image"]
