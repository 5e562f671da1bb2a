apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: quotas
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform
    path: services/quotas
    kustomize:
      namespace: web
  destination:
    server: https://kubernetes.default.svc
    namespace: web
