apiVersion: apps/v1
kind: Deployment
metadata:
  name: storefront
  annotations: {argocd.argoproj.io/sync-wave: "1"}
spec:
  selector:
    matchLabels: {app: storefront}
  template:
    metadata:
      labels: {app: storefront}
    spec:
      containers:
        - name: storefront
          image: taken-from-the-approval
