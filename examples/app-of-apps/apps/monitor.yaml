apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: monitor
spec:
  project: default
  source:
    repoURL: https://git.example.com/platform
    path: services/monitor
    directory:
      jsonnet:
        libs: [lib]
        extVars:
          - {name: namespace, value: $ARGOCD_APP_NAMESPACE}
        tlas:
          - {name: targets, value: '["web", "argocd"]', code: true}
  destination:
    server: https://kubernetes.default.svc
    namespace: monitor
