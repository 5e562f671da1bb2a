apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  namespace: argocd
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: shop
  source:
    repoURL: https://git.example.com/shop/web
    targetRevision: HEAD
    path: .
    plugin:
      name: pattern
      env:
        - name: HELM_VALUES
          value: |
            version: "1.4.2"
            replicas: 3
      parameters:
        - name: pinImages
          string: "true"
