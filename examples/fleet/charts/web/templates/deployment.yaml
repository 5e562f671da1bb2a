apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    stage: {{ .Values.global.clusterLabels.stage }}
spec:
  replicas: {{ .Values.web.replicas }}
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: {{ .Values.web.registry }}/web:{{ .Values.web.version }}
          env:
            - name: PUBLIC_URL
              value: https://shop.{{ .Values.global.localClusterDomain }}
          {{- if .Values.web.paymentKey }}
          envFrom:
            - secretRef: {name: payment}
          {{- end }}
