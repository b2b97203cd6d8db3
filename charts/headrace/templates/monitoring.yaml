{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "headrace.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "headrace.labels" (list $ "metrics") | fromYaml) (.Values.prometheusRule.labels | default dict) | toYaml | nindent 4 }}
spec:
  {{- /* Each release alerts on its own series only. */}}
  {{- $own := printf "namespace=%q" .Release.Namespace }}
  {{- $rules := regexReplaceAll "(headrace_[a-z_]+)\\{" (.Files.Get "monitoring/alerts.yaml") (printf "${1}{%s, " $own) }}
  {{- regexReplaceAll "(headrace_[a-z_]+)([^a-z_{])" $rules (printf "${1}{%s}${2}" $own) | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if .Values.grafanaDashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "headrace.fullname" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "headrace.labels" (list $ "metrics") | fromYaml) (.Values.grafanaDashboard.labels | default dict) | toYaml | nindent 4 }}
data:
  headrace.json: {{ .Files.Get "monitoring/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
