global:
  pattern: shop

main:
  clusterGroupName: shop

pattern:
  # Each cluster gets `values-region-REGION.yaml`, and above that `values-stage-STAGE.yaml`.
  dimensions:
    region: [emea, amer]
    stage: [dev, staging, prod]
  rules:
    prod-has-spares:
      where: stage=prod
      target: {kind: Deployment}
      check: object.spec.replicas >= 2
      message: a Deployment in production needs two replicas
      severity: error
