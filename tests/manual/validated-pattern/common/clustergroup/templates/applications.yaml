{{- range .Values.clusterGroup.applications }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: {{ .name }}, namespace: gitops}
spec:
  project: default
  destination: {name: in-cluster, namespace: {{ .namespace }}}
  source:
    repoURL: {{ $.Values.global.repoURL }}
    targetRevision: {{ $.Values.global.targetRevision }}
    path: {{ .path }}
    helm:
      valueFiles: [/values-global.yaml, /values-{{ $.Values.clusterGroup.name }}.yaml]
{{- end }}
