web:
  registry: registry.example.com
  version: latest
  replicas: 1
  paymentKey: ""
