apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}-database
stringData:
  user: {{ .Values.database.user | quote }}
  port: {{ .Values.database.port | quote }}
data:
  password: {{ required "database.password is needed" .Values.database.password | b64enc }}
