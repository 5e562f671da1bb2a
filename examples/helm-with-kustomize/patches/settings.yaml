apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: web
          envFrom:
            - configMapRef: {name: settings}
