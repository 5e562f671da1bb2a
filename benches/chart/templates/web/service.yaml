{{- if .Values.web.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "helpers.name" . }}-web
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "helpers.labels" (dict "component" "web" "root" $) | nindent 4 }}
  {{- if .Values.web.service.annotations }}
  annotations: {{- include "helpers.expand" (dict "value" .Values.web.service.annotations "root" $) | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.web.service.type }}
  selector: {{- include "helpers.selector" (dict "component" "web" "root" $) | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
{{- end }}
