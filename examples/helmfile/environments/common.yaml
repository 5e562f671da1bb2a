exposure: NodePort
replicas: {}
reports:
  enabled: false
