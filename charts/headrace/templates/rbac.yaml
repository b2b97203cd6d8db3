{{- include "headrace.account" (list $ "operator") }}
{{- include "headrace.grant" (list $ "operator" "crds" "") }}
{{- range .Values.namespaces | default (list "") }}
{{- include "headrace.grant" (list $ "operator" "operator" .) }}
{{- end }}

{{- include "headrace.account" (list $ "engine") }}
{{- include "headrace.grant" (list $ "engine" "engine" "") }}
{{- range .Values.steps.http.secretNamespaces }}
{{- include "headrace.grant" (list $ "engine" "http-step" .) }}
{{- end }}
{{- range .Values.steps.job.namespaces }}
{{- include "headrace.grant" (list $ "engine" "job-step" .) }}
{{- end }}
