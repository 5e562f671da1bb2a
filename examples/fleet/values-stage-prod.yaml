web:
  version: "2.4.1"
  replicas: 3
