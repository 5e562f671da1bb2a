apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: billing
  namespace: argocd
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: billing
  source:
    repoURL: https://git.example.com/shop/tenants
    targetRevision: HEAD
    path: chart
    plugin:
      name: pattern
      env:
        - name: SERVICE
          value: billing
