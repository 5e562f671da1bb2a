resources:
  - quota.yaml
