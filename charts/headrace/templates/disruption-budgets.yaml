{{- range $component := list "engine" "operator" }}
{{- $budget := (get $.Values $component).disruptionBudget }}
{{- if $budget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "headrace.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: {{ $budget.maxUnavailable }}
  # A MongoDB outage makes every Pod unready, and must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "headrace.selector" (list $ $component) | nindent 6 }}
{{- end }}
{{- end }}
