apiVersion: argoproj.io/v1alpha1
kind: ConfigManagementPlugin
metadata:
  name: dynamic-objects
spec:
  generate:
    command: [pattern, cmp, generate, --url, "https://objects.example.com/objects/${SERVICE}"]
