{{/* 44 characters leave room for "-mongodb" within the 52 that a StatefulSet's name may have. */}}
{{- define "headrace.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-headrace" .Release.Name) (contains "headrace" .Release.Name) -}}
{{- /* A release's name may start with a digit, and a Service's may not. */ -}}
{{- if regexMatch "^[0-9]" $name }}{{ $name = print "headrace-" .Release.Name }}{{ end -}}
{{- .Values.fullnameOverride | default $name | replace "." "-" | trunc 44 | trimSuffix "-" -}}
{{- end }}

{{- define "headrace.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "headrace.port" -}}
{{ .Values.listen | splitList ":" | last }}
{{- end }}

{{- define "headrace.scheme" -}}
{{ if .Values.tls.secretName }}https{{ else }}http{{ end }}
{{- end }}

{{- define "headrace.url" -}}
{{ include "headrace.scheme" . }}://{{ include "headrace.fullname" . }}.{{ .Release.Namespace }}.svc:{{ .Values.service.port }}
{{- end }}

{{- define "headrace.releaseSelector" -}}
app.kubernetes.io/name: headrace
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* This and the next two take (list $ component). */}}
{{- define "headrace.selector" -}}
{{ include "headrace.releaseSelector" (first .) }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "headrace.labels" -}}
{{- $ := first . -}}
{{ include "headrace.selector" . }}
app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ $.Release.Service }}
helm.sh/chart: {{ printf "%s-%s" $.Chart.Name $.Chart.Version | replace "+" "_" | quote }}
{{- end }}

{{- define "headrace.metadata" -}}
{{- $ := first . -}}
name: {{ include "headrace.fullname" $ }}-{{ last . }}
namespace: {{ $.Release.Namespace | quote }}
labels:
  {{- include "headrace.labels" . | nindent 2 }}
{{- end }}
