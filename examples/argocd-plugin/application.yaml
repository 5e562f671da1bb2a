apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: greeter
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/greeter
    path: chart
    plugin:
      name: pattern
      parameters:
        - name: standalone
          string: "true"
        - name: valueFiles
          array: [/production.yaml]
        - name: facts
          map: {localClusterDomain: apps.prod.example.com}
      env:
        - name: HELM_VALUES
          value: "greeting: Hello from $ARGOCD_APP_NAME"
  destination:
    server: https://kubernetes.default.svc
    namespace: greeter
