{{- if .Values.web.enabled }}
{{- $component := dict "component" "web" "root" $ }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "helpers.name" . }}-web
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "helpers.labels" $component | nindent 4 }}
spec:
  {{- if not .Values.web.autoscaling.enabled }}
  replicas: {{ .Values.web.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "helpers.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "helpers.labels" $component | nindent 8 }}
      annotations:
        checksum/configuration: {{ include (print $.Template.BasePath "/web/config.yaml") . | sha256sum }}
        {{- with .Values.web.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      {{- if .Values.web.priorityClassName }}
      priorityClassName: {{ .Values.web.priorityClassName | quote }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values.web $field }}
      {{ $field }}: {{- include "helpers.expand" (dict "value" . "root" $) | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: web
          image: {{ include "helpers.image" (dict "image" .Values.web.image "root" $) }}
          imagePullPolicy: {{ .Values.web.image.pullPolicy }}
          {{- if semverCompare ">=1.25-0" .Capabilities.KubeVersion.Version }}
          securityContext: {{- deepCopy .Values.web.securityContext | toYaml | nindent 12 }}
          {{- end }}
          env:
            - name: PASSWORD
              valueFrom:
                secretKeyRef:
                  name: {{ template "helpers.name" . }}
                  key: password
            {{- toYaml .Values.web.environment | nindent 12 }}
          ports:
            {{- range $name, $port := .Values.web.ports }}
            - name: {{ $name }}
              containerPort: {{ int $port }}
            {{- end }}
          {{- range $name, $probe := .Values.web.probes }}
          {{- if and $probe.enabled (or (eq $name "livenessProbe") (gt (int $.Values.web.replicas) 0)) }}
          {{ $name }}: {{- omit $probe "enabled" | toYaml | nindent 12 }}
            httpGet:
              path: /{{ trimSuffix "Probe" $name }}
              port: http
          {{- end }}
          {{- end }}
          {{- if .Values.web.resources }}
          resources: {{- toYaml .Values.web.resources | nindent 12 }}
          {{- else if ne .Values.web.size "none" }}
          resources: {{- include "helpers.size" .Values.web.size | nindent 12 }}
          {{- end }}
{{- end }}
