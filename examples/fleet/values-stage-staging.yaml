web:
  version: "2.5.0"
  replicas: 2
