{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "inventoryd.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "inventoryd.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "inventoryd.labels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ quote .Values.serviceMonitor.interval }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "inventoryd.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (include "inventoryd.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace "runbook_url: docs/runbook.md" (print "runbook_url: " (.Values.prometheusRule.runbookURL | default "docs/runbook.md")) | nindent 2 }}
{{- end }}
