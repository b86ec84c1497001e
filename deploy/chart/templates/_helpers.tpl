{{/* The daemon and the command line find the Service and the Lease by this name, so the release's has no part in it. */}}
{{- define "inventoryd.name" -}}
inventoryd{{ with .Values.shard }}-{{ . }}{{ end }}
{{- end }}

{{/* The name of what lies outside the release's namespace, where other installations have theirs. */}}
{{- define "inventoryd.qualifiedName" -}}
{{ include "inventoryd.name" . }}.{{ .Release.Namespace }}
{{- end }}

{{/* inventoryd never deletes an object that has the first of these. */}}
{{- define "inventoryd.labels" -}}
app.kubernetes.io/name: inventoryd
app.kubernetes.io/instance: {{ include "inventoryd.name" . }}
{{- end }}

{{- define "inventoryd.selector" -}}
{{ include "inventoryd.labels" . }}
app.kubernetes.io/component: daemon
{{- end }}

{{/* Takes the root and a switch that may be null. Yields "true" or nothing. */}}
{{- define "inventoryd.on" -}}
{{- $switch := index . 1 }}
{{- $values := (index . 0).Values }}
{{- if ternary $switch (and (empty $values.namespaces) (empty $values.kubeconfigSecret.name)) (kindIs "bool" $switch) }}true{{ end }}
{{- end }}

{{- define "inventoryd.api" }}{{ include "inventoryd.on" (list . .Values.api.enabled) }}{{ end }}
{{- define "inventoryd.webhook" }}{{ if not .Values.observeOnly }}{{ include "inventoryd.on" (list . .Values.webhook.enabled) }}{{ end }}{{ end }}

{{/* The flags that serve and uninstall have to agree on. */}}
{{- define "inventoryd.scope" -}}
- --namespace={{ .Release.Namespace }}
- --shard={{ .Values.shard }}
{{- if .Values.kubeconfigSecret.name }}
- {{ print "--kubeconfig=/etc/inventoryd/kubeconfig/" .Values.kubeconfigSecret.key | quote }}
{{- end }}
{{- with .Values.namespaces }}
- --namespaces={{ join "," . }}
{{- end }}
{{- end }}

{{- define "inventoryd.pod" -}}
serviceAccountName: {{ include "inventoryd.name" . }}
# Its own Service would otherwise set variables that start with INVENTORYD_.
enableServiceLinks: false
{{- if .Values.kubeconfigSecret.name }}
automountServiceAccountToken: false
{{- end }}
securityContext:
  {{- if ternary .Values.pinUser (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) (kindIs "bool" .Values.pinUser) }}
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
  {{- else }}
  {{- omit .Values.podSecurityContext "runAsUser" "runAsGroup" "fsGroup" | toYaml | nindent 2 }}
  {{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* The whole Secret is mounted, so that a kubeconfig may name files beside it. */}}
{{- define "inventoryd.kubeconfigMount" -}}
- {name: kubeconfig, mountPath: /etc/inventoryd/kubeconfig, readOnly: true}
{{- end }}

{{- define "inventoryd.kubeconfigVolume" -}}
- name: kubeconfig
  secret: {secretName: {{ quote .Values.kubeconfigSecret.name }}}
{{- end }}

{{- define "inventoryd.container" -}}
name: inventoryd
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  runAsNonRoot: true
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml .Values.resources | nindent 2 }}
# A daemon that cannot start says why in its last line.
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}
