apiVersion: v2
name: hello-world
version: 1.0.0
