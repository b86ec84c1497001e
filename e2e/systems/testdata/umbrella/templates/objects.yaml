# The names and labels of a vcluster's objects, and with `other` one that is no part of it.
{{- $name := .Release.Name }}
{{- $labels := dict "app" "vcluster" "release" $name | toJson }}
{{- if not .Values.without }}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: vc-{{ $name }}, labels: {{ $labels }}}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: vc-{{ $name }}-v-{{ .Release.Namespace }}, labels: {{ $labels }}}}
---
{apiVersion: v1, kind: Service, metadata: {name: {{ $name }}, labels: {{ $labels }}}, spec: {selector: {{ $labels }}, ports: [{port: 443}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: {{ $name }}, labels: {{ $labels }}}
spec:
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata: {labels: {{ $labels }}}
    spec: {serviceAccountName: vc-{{ $name }}, containers: [{name: syncer, image: none}]}
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
{{- end }}
{{- if .Values.other }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: other, labels: {app: other, release: {{ $name }}}}}
{{- end }}
