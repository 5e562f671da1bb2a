namespace: team-a
resources:
  - namespace.yaml
  - quota.yaml
