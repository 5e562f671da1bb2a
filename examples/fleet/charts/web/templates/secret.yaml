{{- with .Values.web.paymentKey }}
apiVersion: v1
kind: Secret
metadata:
  name: payment
stringData:
  PAYMENT_KEY: {{ quote . }}
{{- end }}
