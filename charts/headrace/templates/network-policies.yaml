{{- if .Values.networkPolicy.enabled }}
{{- $steps := .Values.steps }}
{{- $namespaces := concat (list .Release.Namespace) .Values.namespaces $steps.job.namespaces $steps.http.secretNamespaces }}
{{- $listed := dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (uniq $namespaces) }}
{{- $neighbours := dict "namespaceSelector" (dict "matchExpressions" (list $listed)) }}
{{- $peers := dict
  "engine" (concat (list $neighbours) .Values.networkPolicy.apiFrom .Values.networkPolicy.metricsFrom)
  "operator" .Values.networkPolicy.metricsFrom
}}
{{- if not .Values.mongodb.existingSecret }}
{{- $ours := include "headrace.releaseSelector" . | fromYaml }}
{{- $_ := set $peers "mongodb" (list (dict "podSelector" (dict "matchLabels" $ours))) }}
{{- end }}
{{- range $component, $from := $peers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "headrace.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "headrace.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  {{- /* A rule with no peers would admit everyone. */}}
  {{- with $from }}
  ingress:
    - from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
{{- end }}
