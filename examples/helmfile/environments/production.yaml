exposure: LoadBalancer
replicas:
  api: 4
  web: 3
reports:
  enabled: true
