{{- $name := include "inventoryd.name" . }}
{{- $qualified := include "inventoryd.qualifiedName" . }}
{{- $daemon := dict "root" . "subjects" (list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace)) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "inventoryd.labels" . | nindent 4 }}
{{- include "inventoryd.grant" (merge (dict "name" $name "namespace" .Release.Namespace "rules" (include "inventoryd.rules.home" .)) $daemon) }}
{{- with include "inventoryd.rules.cluster" . }}
{{- include "inventoryd.grant" (merge (dict "name" $qualified "rules" .) $daemon) }}
{{- end }}
{{- if .Values.namespaces }}
{{- range append .Values.namespaces .Release.Namespace | uniq }}
{{- include "inventoryd.grant" (merge (dict "name" $qualified "namespace" . "rules" (include "inventoryd.rules.work" $)) $daemon) }}
{{- end }}
{{- end }}
