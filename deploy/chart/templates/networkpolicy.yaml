{{- if and .Values.networkPolicy.webhookFrom (include "inventoryd.webhook" .) }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "inventoryd.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "inventoryd.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "inventoryd.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        - port: 9090
        {{- if include "inventoryd.api" . }}
        - port: 8443
        {{- end }}
    - ports:
        - port: 9443
      from:
        {{- toYaml .Values.networkPolicy.webhookFrom | nindent 8 }}
{{- end }}
