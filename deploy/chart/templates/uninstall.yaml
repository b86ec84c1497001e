{{- $hook := ternary "pre-delete" "" .Values.uninstall.hook }}
{{- if .Values.observeOnly }}
{{- /* Such a release has nothing to take away. One that is becoming so has, and is about to lose the right to. */}}
{{- $running := lookup "apps/v1" "StatefulSet" .Release.Namespace (include "inventoryd.name" .) }}
{{- $hook = "" }}
{{- if and $running (not (has "--observe-only" (first $running.spec.template.spec.containers).args)) }}
{{- $hook = "pre-upgrade" }}
{{- end }}
{{- end }}
{{- if $hook }}
# It runs while the rights, the TrackedClusters and their Secrets are still there.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "inventoryd.name" . }}-uninstall
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "inventoryd.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: {{ $hook }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 300
  template:
    metadata:
      labels:
        {{- include "inventoryd.labels" . | nindent 8 }}
        app.kubernetes.io/component: uninstall
    spec:
      restartPolicy: Never
      {{- include "inventoryd.pod" . | nindent 6 }}
      containers:
        - {{ include "inventoryd.container" . | indent 10 | trim }}
          args:
            - uninstall
            {{- include "inventoryd.scope" . | nindent 12 }}
            - --ignore-unreachable
      {{- if .Values.kubeconfigSecret.name }}
          volumeMounts:
            {{- include "inventoryd.kubeconfigMount" . | nindent 12 }}
      volumes:
        {{- include "inventoryd.kubeconfigVolume" . | nindent 8 }}
      {{- end }}
{{- end }}
