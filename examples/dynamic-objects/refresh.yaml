# Makes Argo CD ask the service again every ten minutes.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: refresh-billing
  namespace: argocd
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: refresh-billing
          restartPolicy: Never
          containers:
            - name: kubectl
              image: registry.k8s.io/kubectl:v1.34.3
              args: [annotate, --overwrite, applications.argoproj.io/billing, argocd.argoproj.io/refresh=hard]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: refresh-billing
  namespace: argocd
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: refresh-billing
  namespace: argocd
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    resourceNames: [billing]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: refresh-billing
  namespace: argocd
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: refresh-billing
subjects:
  - kind: ServiceAccount
    name: refresh-billing
    namespace: argocd
