# A StatefulSet ends the old pod before it starts the new one, and leaves its claim when it is deleted.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "inventoryd.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "inventoryd.labels" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ include "inventoryd.name" . }}
  # OrderedReady would never replace a pod that a bad upgrade has left unready.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "inventoryd.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "inventoryd.selector" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "inventoryd.pod" . | nindent 6 }}
      containers:
        - {{ include "inventoryd.container" . | indent 10 | trim }}
          args:
            - serve
            {{- include "inventoryd.scope" . | nindent 12 }}
            - --data-dir=/var/lib/inventoryd
            - --metrics-listen=:9090
            {{- if .Values.observeOnly }}
            - --observe-only
            {{- end }}
            {{- if include "inventoryd.api" . }}
            - --listen=:8443
            {{- if .Values.api.tlsSecretName }}
            - --tls-cert-file=/etc/inventoryd/tls/tls.crt
            - --tls-key-file=/etc/inventoryd/tls/tls.key
            {{- end }}
            {{- end }}
            {{- if include "inventoryd.webhook" . }}
            - --webhook-listen=:9443
            {{- if .Values.kubeconfigSecret.name }}
            - --webhook-url=https://{{ include "inventoryd.name" . }}.{{ .Release.Namespace }}.svc
            {{- end }}
            {{- end }}
            {{- range .Values.discover }}
            - {{ print "--discover=" . | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # For commands that are run through kubectl exec.
            - name: INVENTORYD_DATA_DIR
              value: /var/lib/inventoryd
          ports:
            - {name: metrics, containerPort: 9090}
            {{- if include "inventoryd.api" . }}
            - {name: api, containerPort: 8443}
            {{- end }}
            {{- if include "inventoryd.webhook" . }}
            - {name: webhook, containerPort: 9443}
            {{- end }}
          # The port opens after any migration of the store, which must not be cut short again and again.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 900
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/inventoryd}
            {{- if .Values.api.tlsSecretName }}
            - {name: tls, mountPath: /etc/inventoryd/tls, readOnly: true}
            {{- end }}
            {{- if .Values.kubeconfigSecret.name }}
            {{- include "inventoryd.kubeconfigMount" . | nindent 12 }}
            {{- end }}
      {{- if or .Values.persistence.existingClaim .Values.api.tlsSecretName .Values.kubeconfigSecret.name }}
      volumes:
        {{- if .Values.kubeconfigSecret.name }}
        {{- include "inventoryd.kubeconfigVolume" . | nindent 8 }}
        {{- end }}
        {{- with .Values.persistence.existingClaim }}
        - name: data
          persistentVolumeClaim: {claimName: {{ quote . }}}
        {{- end }}
        {{- with .Values.api.tlsSecretName }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
      {{- end }}
  {{- if not .Values.persistence.existingClaim }}
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        {{- if kindIs "string" .Values.persistence.storageClassName }}
        storageClassName: {{ quote .Values.persistence.storageClassName }}
        {{- end }}
        resources:
          requests:
            storage: {{ quote .Values.persistence.size }}
  {{- end }}
