generators:
  - policies.yaml
