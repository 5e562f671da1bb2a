global:
  pattern: shop
  registry: registry.example.com/shop

main:
  clusterGroupName: hub

pattern:
  patches:
    team-label:
      target: {kind: Deployment}
      patch: {metadata: {labels: {team: platform}}}

storefront:
  version: "2.4.1"
