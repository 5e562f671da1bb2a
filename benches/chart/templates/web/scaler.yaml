{{- /* Most templates of a large chart are parsed, and then switched off. */}}
{{- if and .Values.web.enabled (.Capabilities.APIVersions.Has "autoscaling/v2") .Values.web.autoscaling.enabled }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "helpers.name" . }}-web
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "helpers.labels" (dict "component" "web" "root" $) | nindent 4 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: {{ include "helpers.name" . }}-web
  minReplicas: {{ .Values.web.replicas }}
  maxReplicas: {{ required "web.autoscaling.most is needed" .Values.web.autoscaling.most }}
  {{- with .Values.web.autoscaling.targetPercent }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: {{ . }}
  {{- end }}
{{- end }}
