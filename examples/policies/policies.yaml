apiVersion: policy.open-cluster-management.io/v1
kind: PolicyGenerator
metadata:
  name: baseline
placementBindingDefaults:
  name: baseline
policyDefaults:
  namespace: policies
  remediationAction: enforce
  policySets: [baseline]
policySets:
  - name: baseline
    description: What every production cluster has
    placement:
      labelSelector:
        matchLabels: {environment: production}
policies:
  - name: team-quota
    severity: medium
    manifests:
      - path: quota # a kustomization
  - name: console-banner
    manifests:
      - path: banner/notification.yaml
        patches:
          - spec: {text: "Production: changes go through git"}
