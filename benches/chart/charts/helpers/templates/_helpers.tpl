{{/* The name of the release's objects, cut to the length of a label. */}}
{{- define "helpers.name" -}}
{{- $name := default .Chart.Name .Values.nameOverride -}}
{{- $release := regexReplaceAll "[^a-z0-9-]+" (lower .Release.Name) "-" -}}
{{- if contains $name $release -}}
{{- $release | trunc 63 | trimSuffix "-" -}}
{{- else -}}
{{- printf "%s-%s" $release $name | trunc 63 | trimSuffix "-" -}}
{{- end -}}
{{- end -}}

{{/* A value as YAML, with any templates in it run. Give it `value` and `root`. */}}
{{- define "helpers.expand" -}}
{{- $text := ternary .value (toYaml .value) (typeIs "string" .value) -}}
{{- if contains "{{" (toJson .value) -}}
{{- tpl $text .root -}}
{{- else -}}
{{- $text -}}
{{- end -}}
{{- end -}}

{{/* Several maps as one, of which the first wins. Give it `maps` and `root`. */}}
{{- define "helpers.join" -}}
{{- $all := dict -}}
{{- range .maps -}}
{{- $all = merge $all (include "helpers.expand" (dict "value" . "root" $.root) | fromYaml) -}}
{{- end -}}
{{- toYaml $all -}}
{{- end -}}

{{/* What selects the pods of a component. Give it `component` and `root`. */}}
{{- define "helpers.selector" -}}
app.kubernetes.io/instance: {{ .root.Release.Name }}
app.kubernetes.io/component: {{ .component }}
{{- end -}}

{{/* All labels of a component's objects. */}}
{{- define "helpers.labels" -}}
{{- $chart := printf "%s-%s" .root.Chart.Name .root.Chart.Version | replace "+" "_" -}}
{{- $own := dict "helm.sh/chart" $chart "app.kubernetes.io/managed-by" .root.Release.Service -}}
{{- with .root.Chart.AppVersion }}{{ $_ := set $own "app.kubernetes.io/version" . }}{{ end -}}
{{- $selector := include "helpers.selector" . | fromYaml -}}
{{- include "helpers.join" (dict "maps" (list $selector $own .root.Values.labels) "root" .root) -}}
{{- end -}}

{{/* An image's whole name. Give it `image` and `root`. */}}
{{- define "helpers.image" -}}
{{- $registry := (.root.Values.global).registry | default .image.registry -}}
{{- $version := ternary (print "@" .image.digest) (print ":" (toString .image.tag)) (not (empty .image.digest)) -}}
{{- printf "%s/%s%s" $registry .image.repository $version -}}
{{- end -}}

{{/* The resources of a size that is named. */}}
{{- define "helpers.size" -}}
{{- $sizes := dict
  "small" (dict "requests" (dict "cpu" "100m" "memory" "128Mi") "limits" (dict "memory" "256Mi"))
  "large" (dict "requests" (dict "cpu" "1" "memory" "2Gi") "limits" (dict "memory" "4Gi"))
-}}
{{- if hasKey $sizes . -}}
{{- index $sizes . | toYaml -}}
{{- else -}}
{{- fail (printf "the size %s is none of %s" . (keys $sizes | sortAlpha | join ", ")) -}}
{{- end -}}
{{- end -}}
