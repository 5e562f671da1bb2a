{{- /* Works out some settings with the functions on lists, texts and numbers that large charts use now and then. */ -}}
{{- $hosts := list -}}
{{- range $index := until 3 -}}
{{- $hosts = append $hosts (printf "%s-%d.%s" $.Release.Name (add1 $index) $.Release.Namespace) -}}
{{- end -}}
{{- $hosts = without (concat $hosts (splitList "," "localhost,,localhost")) "" | uniq | reverse -}}
{{- $version := semver (regexFind "[0-9]+\\.[0-9]+\\.[0-9]+" .Capabilities.KubeVersion.Version) -}}
{{- $limits := mergeOverwrite (dict "connections" 10 "idle" 0.5) (pick (dict "connections" 64 "unknown" 1) "connections") -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "helpers.name" . }}-settings
data:
  hosts: {{ join " " $hosts | squote }}
  quorum: "{{ add (div (len $hosts) 2) 1 | max 1 }}"
  spare: "{{ sub (mul (int64 $limits.connections) 2) 8 }}"
  region: {{ coalesce .Values.region (split "-" "eu-west")._0 | upper | substr 0 2 | quote }}
  token: {{ cat (randAlpha 4) (randNumeric 4) | shuffle | b64enc | b64dec | quote }}
  year: {{ now | date "2006" | quote }}
  {{- if and (kindIs "map" $limits) (le 1 $version.Major) (ne (typeOf $limits) "string") (not (deepEqual $limits dict)) }}
  limits.json: |
{{ toPrettyJson $limits | trim | trimAll "\n" | indent 4 }}
  {{- end }}
