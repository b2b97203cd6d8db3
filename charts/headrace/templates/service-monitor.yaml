{{- if .Values.serviceMonitor.enabled }}
{{- $monitor := .Values.serviceMonitor }}
apiVersion: v1
kind: Service
metadata:
  {{- include "headrace.metadata" (list $ "operator") | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "headrace.selector" (list $ "operator") | nindent 4 }}
  ports:
    {{- range $offset, $name := list "operator" "sidecar" }}
    - {name: {{ $name }}, port: {{ add (include "headrace.port" $) $offset }}, targetPort: {{ $name }}, protocol: TCP}
    {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "headrace.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "headrace.labels" (list $ "metrics") | fromYaml) ($monitor.labels | default dict) | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "headrace.releaseSelector" . | nindent 6 }}
  endpoints:
    - port: api
      path: /metrics
      interval: {{ $monitor.interval }}
      scheme: {{ include "headrace.scheme" . }}
      {{- with $monitor.tlsConfig }}
      tlsConfig:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    - {port: operator, path: /metrics, interval: {{ $monitor.interval }}}
    - {port: sidecar, path: /metrics, interval: {{ $monitor.interval }}}
{{- end }}
