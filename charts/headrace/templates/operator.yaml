{{- $settings := dict
  "WATCH_NAMESPACES" (join "," .Values.namespaces)
  "RESYNC_SECONDS" (toJson .Values.resyncSeconds)
-}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "headrace.metadata" (list $ "operator") | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  {{- include "headrace.deployment" (list $ "operator") | nindent 2 }}
      containers:
        {{- range $offset, $name := list "operator" "sidecar" }}
        - name: {{ $name }}
          {{- include "headrace.program" (dict
            "root" $ "command" $name "settings" $settings
            "port" (add (include "headrace.port" $) $offset) "portName" $name "scheme" "HTTP"
          ) | nindent 10 }}
          resources:
            {{- toYaml $.Values.operator.resources | nindent 12 }}
        {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
