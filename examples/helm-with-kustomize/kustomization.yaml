resources:
  - helm.yaml # not on disk: it stands for the chart's output
configMapGenerator:
  - name: settings
    literals: [LOG_LEVEL=info]
patches:
  - target: {kind: Deployment}
    path: patches/settings.yaml
  # OpenShift chooses the user, and the chart has no value to turn this off.
  - target: {kind: Deployment}
    patch: |
      - {op: remove, path: /spec/template/spec/securityContext/runAsUser}
