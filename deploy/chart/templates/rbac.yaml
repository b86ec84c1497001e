{{- $name := include "inventoryd.name" . }}
{{- $qualified := include "inventoryd.qualifiedName" . }}
{{- /* The Roles tell the modes apart. They come first, because a lookup that is forbidden fails the release. */}}
{{- $rbac := "rbac.authorization.k8s.io/v1" }}
{{- if and .Values.namespaces (lookup $rbac "Role" .Release.Namespace $name) (not (lookup $rbac "Role" .Release.Namespace $qualified)) (lookup $rbac "ClusterRole" "" $qualified) }}
{{- fail "this release is cluster-wide, and setting `namespaces` would strand its webhook, its policies and its clusters: follow \"From cluster-wide to namespaced\" in docs/install.md" }}
{{- end }}
{{- $daemon := dict "root" . "subjects" (list (dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace)) -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "inventoryd.labels" . | nindent 4 }}
{{- if not .Values.kubeconfigSecret.name }}
{{- include "inventoryd.grant" (merge (dict "name" $name "namespace" .Release.Namespace "rules" (include "inventoryd.rules.home" .)) $daemon) }}
{{- with include "inventoryd.rules.cluster" . }}
{{- include "inventoryd.grant" (merge (dict "name" $qualified "rules" .) $daemon) }}
{{- end }}
{{- if .Values.namespaces }}
{{- range append .Values.namespaces .Release.Namespace | uniq }}
{{- include "inventoryd.grant" (merge (dict "name" $qualified "namespace" . "rules" (include "inventoryd.rules.work" $)) $daemon) }}
{{- end }}
{{- end }}
{{- end }}
