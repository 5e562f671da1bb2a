apiVersion: apps/v1
kind: Deployment
metadata: {name: hello-world}
spec:
  selector:
    matchLabels: {app: hello-world}
  template:
    metadata:
      labels: {app: hello-world}
    spec:
      containers:
        - {name: web, image: "registry.example.com/hello:{{ .Values.image.tag }}"}
