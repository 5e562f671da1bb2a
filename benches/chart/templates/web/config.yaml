{{- if .Values.web.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "helpers.name" . }}-web
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "helpers.labels" (dict "component" "web" "root" $) | nindent 4 }}
data:
  shop.conf: |-
    {{- include "helpers.expand" (dict "value" .Values.web.configuration "root" $) | nindent 4 }}
{{- end }}
