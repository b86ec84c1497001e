{{/* What the daemon needs wherever it works: in the whole cluster, or in each of `namespaces`. */}}
{{- define "inventoryd.rules.work" -}}
- apiGroups: [inventoryd.dev]
  resources: [trackedclusters]
  verbs: [get, list, watch]
- apiGroups: [inventoryd.dev]
  resources: [trackedclusters/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [events]
  verbs: [create{{ if not .Values.observeOnly }}, patch{{ end }}]
# A namespace's UID is the cluster's identity.
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
{{- if .Values.observeOnly }}
{{- range .Values.rbac.rules }}
{{- $verbs := list }}
{{- $granted := .verbs }}
{{- range list "get" "list" "watch" }}
{{- if or (has . $granted) (has "*" $granted) }}{{ $verbs = append $verbs . }}{{ end }}
{{- end }}
{{- if $verbs }}
{{ list (merge (dict "verbs" $verbs) (omit . "verbs")) | toYaml }}
{{- end }}
{{- end }}
{{- else }}
{{- if .Values.rbac.tenants }}
{{ include "inventoryd.rules.credentials" . }}
{{- end }}
{{- with .Values.rbac.rules }}
{{ toYaml . }}
{{- end }}
{{- range .Values.rbac.sync }}
- apiGroups: {{ toJson .apiGroups }}
  resources: {{ toJson .resources }}
  verbs: [get, list, watch, create, update, patch, delete]
{{- end }}
{{- end }}
{{- end }}

{{- define "inventoryd.rules.credentials" -}}
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, watch]
{{- if not .Values.observeOnly }}
- apiGroups: [""]
  resources: [serviceaccounts]
  verbs: [get, list, watch, impersonate]
{{- end }}
{{- end }}

{{/* What it needs in its own namespace alone. */}}
{{- define "inventoryd.rules.home" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create, list]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "inventoryd.name" . }}]
  verbs: [get, watch, update, patch]
- apiGroups: [inventoryd.dev]
  resources: [removalpolicies]
  verbs: [get, list, watch]
{{ include "inventoryd.rules.credentials" . }}
{{- if not .Values.observeOnly }}
# The key to the manifests that undo puts back, and the copies of credentials that would go with their anchors.
- apiGroups: [""]
  resources: [secrets]
  verbs: [create, update, delete]
{{- end }}
{{- if .Values.discover }}
- apiGroups: [inventoryd.dev]
  resources: [trackedclusters]
  verbs: [create, delete]
{{- end }}
{{- end }}

{{/* What only a ClusterRole can grant. With `namespaces` it is empty, unless the API or the webhook is asked for. */}}
{{- define "inventoryd.rules.cluster" -}}
{{- if not .Values.namespaces }}
{{ include "inventoryd.rules.work" . }}
# An anchor that goes with its CRD is not a removal.
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  verbs: [get, list, watch]
- apiGroups: [apiextensions.k8s.io]
  resources: [customresourcedefinitions]
  resourceNames: [trackedclusters.inventoryd.dev, removalpolicies.inventoryd.dev]
  verbs: [create, patch]
{{- if and .Values.rbac.guard (not .Values.observeOnly) }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  verbs: [get, list, watch, create, update, delete]
{{- end }}
{{- end }}
{{- if include "inventoryd.api" . }}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
# The command line proves who its user is with a request that nobody signs.
- apiGroups: [certificates.k8s.io]
  resources: [certificatesigningrequests]
  verbs: [get{{ if not .Values.observeOnly }}, delete{{ end }}]
{{- end }}
{{- if include "inventoryd.webhook" . }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  verbs: [create]
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations]
  resourceNames: [{{ include "inventoryd.qualifiedName" . }}]
  verbs: [get, list, watch, update, delete]
{{- end }}
{{- end }}

{{/* A role and its binding. It takes root, name, rules, subjects, and a namespace unless it is cluster-wide. */}}
{{- define "inventoryd.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $metadata := dict "name" .name "labels" (include "inventoryd.labels" .root | fromYaml) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- trim .rules | nindent 2 }}
{{- with .subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $metadata.name }}
subjects:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
