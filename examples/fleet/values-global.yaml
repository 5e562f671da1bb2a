global:
  pattern: shop

main:
  clusterGroupName: shop

pattern:
  # Each cluster gets `values-region-REGION.yaml`, and above that `values-stage-STAGE.yaml`.
  dimensions:
    region: [emea, amer]
    stage: [dev, staging, prod]
