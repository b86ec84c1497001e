{{- define "inventoryd.rules.proxy" }}
- apiGroups: [""]
  resources: [services/proxy]
  resourceNames: ["https:{{ include "inventoryd.name" . }}:api"]
  verbs: [get, create]
{{- end }}

{{- define "inventoryd.rules.login" }}
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests]
  verbs: [create]
{{- end }}

{{- if include "inventoryd.api" . }}
{{- $users := dict "root" . "subjects" .Values.api.users }}
{{- include "inventoryd.grant" (merge (dict "name" (print (include "inventoryd.name" .) ":user") "namespace" .Release.Namespace "rules" (include "inventoryd.rules.proxy" .)) $users) }}
{{- include "inventoryd.grant" (merge (dict "name" (print (include "inventoryd.qualifiedName" .) ":user") "rules" (include "inventoryd.rules.login" .)) $users) }}
{{- end }}
