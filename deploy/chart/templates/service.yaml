apiVersion: v1
kind: Service
metadata:
  name: {{ include "inventoryd.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "inventoryd.labels" . | nindent 4 }}
spec:
  # There is no other pod to turn to. One with a full disk still answers questions and refuses DELETEs.
  publishNotReadyAddresses: true
  selector:
    {{- include "inventoryd.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 9090, targetPort: metrics}
    {{- if include "inventoryd.api" . }}
    - {name: api, port: 8443, targetPort: api}
    {{- end }}
    {{- if include "inventoryd.webhook" . }}
    - {name: webhook, port: 443, targetPort: webhook}
    {{- end }}
