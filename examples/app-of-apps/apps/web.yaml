apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: web
spec:
  goTemplate: true
  generators:
    - clusters: {}
  template:
    metadata:
      name: "web-{{ .name }}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/platform
        path: services/web
        helm:
          releaseName: web
          parameters:
            - name: replicas
              value: '{{ if eq .name "in-cluster" }}1{{ else }}{{ .metadata.labels.replicas }}{{ end }}'
      destination:
        server: "{{ .server }}"
        namespace: web
