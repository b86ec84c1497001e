image:
  # Where you pushed the image of `make dist`.
  repository: inventoryd
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Record, plan and report, with no right to delete or change anything but inventoryd's own
# objects. Once it is off, what became due meanwhile waits for `inventoryd remove`.
observeOnly: false

# Presets whose clusters get a TrackedCluster by themselves, such as [vcluster].
discover: []

# If set, inventoryd works only in these namespaces and its own, on Roles, and
# the chart makes nothing cluster-wide.
namespaces: []

# One release is one shard. It handles the TrackedClusters whose label
# inventoryd.dev/shard has this value; "" handles those without the label.
shard: ""

# To work against another API server than the one that runs the pod, such as Karmada's: a Secret in this
# namespace with a kubeconfig for it. The chart then grants nothing here, and `api` and `webhook` default to off.
kubeconfigSecret:
  name: ""
  key: kubeconfig

# More flags for `inventoryd serve`, such as [--retain=2160h].
extraArgs: []

api:
  # The API over TLS, by which the command line reaches the daemon. It takes
  # cluster-wide rights, so null means on unless `namespaces` is set.
  enabled: null
  # A Secret of type kubernetes.io/tls. The default is self-signed.
  tlsSecretName: ""
  # RBAC subjects who may reach the API. What they may do there follows from
  # their rights on TrackedClusters. Cluster admins need no entry.
  users: []

webhook:
  # Admission, which removal.protect needs. null means on unless `namespaces` is set.
  enabled: null

networkPolicy:
  # If set, only these peers reach the webhook's port: your API servers, such as
  # [{ipBlock: {cidr: 10.0.0.0/28}}]. The other ports stay open.
  webhookFrom: []

rbac:
  # What inventoryd's own identity may do to the objects that it tracks, to
  # anchors, and to the Secrets that TrackedClusters name in other namespaces.
  rules:
    - apiGroups: ["*"]
      resources: ["*"]
      verbs: [get, list, watch, patch, delete]
  # The kinds that the built-in syncer may create with that identity.
  sync:
    - apiGroups: [scheduling.k8s.io]
      resources: [priorityclasses]
  # Serve TrackedClusters outside inventoryd's namespace, by reading the Secrets
  # and impersonating the ServiceAccounts that they are granted.
  tenants: true
  # Keep the admission policies of removal.guard on this cluster. Never with `namespaces`.
  guard: true

persistence:
  size: 10Gi
  # null is the cluster's default class.
  storageClassName: null
  # A claim of your own, in place of the one that the StatefulSet makes.
  existingClaim: ""

uninstall:
  # Run `inventoryd uninstall` before `helm uninstall` deletes anything.
  hook: true

# These two need the Prometheus operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  # The rules cover every shard, so enable them in one release.
  enabled: false
  labels: {}
  # Where you serve docs/runbook.md. Each alert links to its entry there.
  runbookURL: ""

# Memory follows the number of objects on the targets, so no limit suits all.
resources:
  requests:
    cpu: 100m
    memory: 256Mi

# false leaves runAsUser, runAsGroup and fsGroup to the platform. null means true, but on OpenShift.
pinUser: null

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
