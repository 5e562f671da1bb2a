apiVersion: v1
kind: Secret
metadata:
  name: {{ include "helpers.name" . }}
  namespace: {{ .Release.Namespace | quote }}
data:
  {{- $present := (lookup "v1" "Secret" .Release.Namespace (include "helpers.name" .)).data | default dict }}
  password: {{ $present.password | default (.Values.password | default (randAlphaNum 16) | b64enc) | quote }}
  {{- if .Values.tls }}
  {{- $certificate := genSignedCert "shop" nil (list "shop.example.com") 365 (genCA "shop" 365) }}
  tls.crt: {{ $certificate.Cert | b64enc }}
  tls.key: {{ $certificate.Key | b64enc }}
  {{- end }}
