replicas: 1
image:
  repository: ""
  tag: "1.0"
