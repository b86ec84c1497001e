---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: trackedclusters.inventoryd.dev
spec:
  group: inventoryd.dev
  names:
    kind: TrackedCluster
    listKind: TrackedClusterList
    plural: trackedclusters
    shortNames:
    - tc
    singular: trackedcluster
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.incarnation
      name: Incarnation
      type: integer
    - jsonPath: .status.removeAt
      name: Remove At
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.policy
      name: Policy
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          TrackedCluster declares a cluster whose objects inventoryd records, and
          removes when the cluster goes.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec says how to recognise a cluster and its objects.
            properties:
              anchors:
                description: |-
                  Anchors are objects on inventoryd's own API server. The cluster lives
                  while any exists, and the first names the incarnation.
                items:
                  description: Anchor names an object, or a set of them by labels.
                  properties:
                    apiVersion:
                      description: APIVersion gives the kind's group. Any served version
                        of it will do.
                      maxLength: 317
                      minLength: 1
                      type: string
                    kind:
                      maxLength: 63
                      minLength: 1
                      type: string
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels make the anchor live while any object has
                        them all.
                      maxProperties: 16
                      minProperties: 1
                      type: object
                    name:
                      maxLength: 253
                      minLength: 1
                      type: string
                    namespace:
                      description: Namespace defaults to the TrackedCluster's, for
                        a namespaced kind.
                      maxLength: 63
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: an anchor has a name or labels, and not both
                    rule: has(self.name) != has(self.labels)
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: anchors cannot be edited
                  rule: self == oldSelf
              match:
                description: Match ties objects to the cluster. Any rule may match;
                  within a rule, every field must.
                items:
                  description: Rule describes objects that belong to the cluster.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      maxProperties: 16
                      type: object
                    copiesKeepMarkers:
                      description: |-
                        CopiesKeepMarkers says that the system copies a tenant's labels and
                        annotations. A keep marker then counts only if someone else put it on.
                      type: boolean
                    labels:
                      additionalProperties:
                        type: string
                      maxProperties: 16
                      type: object
                    managers:
                      description: Managers are the system's field managers. A trailing
                        "*" makes one a prefix.
                      items:
                        minLength: 1
                        type: string
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                    names:
                      description: Names are exact, or prefixes if they end in "*".
                      items:
                        pattern: ^[^*]
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    namespaces:
                      description: Namespaces limits the rule to objects inside these.
                      items:
                        pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    neverAdopts:
                      description: NeverAdopts says that the system marks only what
                        it creates.
                      type: boolean
                    ownedByAnchor:
                      description: OwnedByAnchor asks for an ownerReference to the
                        UID of a named anchor.
                      type: boolean
                    resources:
                      description: |-
                        Resources are kinds as kubectl takes them, such as deployments or priorityclasses.scheduling.k8s.io.
                        A leading "*." stands for every kind of that group and its subgroups.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    scope:
                      description: Scope limits a rule to namespaced or to cluster-scoped
                        kinds.
                      enum:
                      - Namespaced
                      - Cluster
                      type: string
                  required:
                  - managers
                  type: object
                  x-kubernetes-validations:
                  - message: 'this rule would match everything: give it labels, annotations,
                      names, namespaces or ownedByAnchor'
                    rule: (has(self.labels) && size(self.labels) > 0) || (has(self.annotations)
                      && size(self.annotations) > 0) || (has(self.names) && size(self.names)
                      > 0) || (has(self.namespaces) && size(self.namespaces) > 0)
                      || (has(self.ownedByAnchor) && self.ownedByAnchor)
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              preset:
                description: Preset supplies the fields that are left out, for a known
                  system.
                properties:
                  cluster:
                    description: Cluster defaults to the TrackedCluster's name.
                    maxLength: 253
                    type: string
                  name:
                    description: Name is one of those that `inventoryd presets` lists.
                    maxLength: 63
                    minLength: 1
                    type: string
                  namespace:
                    description: Namespace defaults to the TrackedCluster's namespace.
                    maxLength: 63
                    type: string
                required:
                - name
                type: object
                x-kubernetes-validations:
                - message: preset cannot be edited
                  rule: self == oldSelf
              removal:
                description: Removal says when and how the objects go.
                properties:
                  abandonAfter:
                    description: AbandonAfter ends a removal that is still Blocked
                      this long after it became due. Left out, it never does.
                    maxLength: 32
                    nullable: true
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration such as 90s, 1h30m, 2d or 1w, with at
                        most six digits before each unit
                      rule: self.matches('^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|ms|s|m|h|d|w)){1,4})$')
                  approval:
                    description: Approval defaults to Automatic. Under Manual, a removal
                      that is due stays Scheduled until `inventoryd remove`.
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  deleteCRDs:
                    type: boolean
                  deleteVolumes:
                    type: boolean
                  expireAfter:
                    description: ExpireAfter is how long a TrackedCluster that discovery
                      made outlives a finished removal. It defaults to 168h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration such as 90s, 1h30m, 2d or 1w, with at
                        most six digits before each unit
                      rule: self.matches('^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|ms|s|m|h|d|w)){1,4})$')
                  gracePeriod:
                    description: GracePeriod defaults to 48h.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration such as 90s, 1h30m, 2d or 1w, with at
                        most six digits before each unit
                      rule: self.matches('^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|ms|s|m|h|d|w)){1,4})$')
                  guard:
                    description: |-
                      Guard names the system's users, whose DELETE of what must stay is
                      refused. A trailing "*" makes a name a prefix. An empty list turns a preset's guard off.
                    items:
                      maxLength: 512
                      minLength: 1
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  guardHint:
                    description: GuardHint ends the guard's refusal. It says how to
                      let the system move on.
                    maxLength: 512
                    type: string
                  ignoreInNamespace:
                    description: IgnoreInNamespace names more objects that a platform
                      puts in every namespace, and that keep none.
                    items:
                      description: KindAndName names objects in any namespace.
                      properties:
                        kind:
                          description: Kind is as kubectl takes it.
                          minLength: 1
                          type: string
                        name:
                          description: Name is exact, or a prefix if it ends in "*".
                          minLength: 1
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  leave:
                    description: Leave names kinds, as a rule's resources does, that
                      only the system may delete.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  protect:
                    description: Protect makes admission refuse a DELETE of an anchor,
                      and schedule the removal instead.
                    type: boolean
                  stuckAfter:
                    description: StuckAfter is how long an object may take to go before
                      the removal is Blocked. It defaults to 5m.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration such as 90s, 1h30m, 2d or 1w, with at
                        most six digits before each unit
                      rule: self.matches('^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|ms|s|m|h|d|w)){1,4})$')
                  undoFor:
                    description: UndoFor is how long the manifests of deleted objects
                      are kept for `inventoryd undo`. It defaults to 168h, and 0s
                      keeps none.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: use a duration such as 90s, 1h30m, 2d or 1w, with at
                        most six digits before each unit
                      rule: self.matches('^(0|([0-9]{1,6}([.][0-9]+)?(ns|us|ms|s|m|h|d|w)){1,4})$')
                  unless:
                    description: Unless names objects on the target. While any exists,
                      everything stays.
                    items:
                      description: ObjectName names an object on the target.
                      properties:
                        group:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                        namespace:
                          type: string
                      required:
                      - kind
                      - name
                      type: object
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                  waitFor:
                    description: |-
                      WaitFor names objects beside the anchors, such as the system's Pods. A removal deletes
                      no recorded object while any exists, terminating or not. Under protect, the first
                      anchor must not own them, since it stays until the end.
                    items:
                      description: Anchor names an object, or a set of them by labels.
                      properties:
                        apiVersion:
                          description: APIVersion gives the kind's group. Any served
                            version of it will do.
                          maxLength: 317
                          minLength: 1
                          type: string
                        kind:
                          maxLength: 63
                          minLength: 1
                          type: string
                        labels:
                          additionalProperties:
                            type: string
                          description: Labels make the anchor live while any object
                            has them all.
                          maxProperties: 16
                          minProperties: 1
                          type: object
                        name:
                          maxLength: 253
                          minLength: 1
                          type: string
                        namespace:
                          description: Namespace defaults to the TrackedCluster's,
                            for a namespaced kind.
                          maxLength: 63
                          type: string
                      required:
                      - apiVersion
                      - kind
                      type: object
                      x-kubernetes-validations:
                      - message: an anchor has a name or labels, and not both
                        rule: has(self.name) != has(self.labels)
                    maxItems: 8
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              serviceAccountName:
                description: |-
                  ServiceAccountName is the identity on inventoryd's own API server. Left
                  out, it is inventoryd's, which only inventoryd's own namespace may use.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              sync:
                description: Sync turns the built-in syncer on.
                properties:
                  adopt:
                    description: Adopt lets the syncer update an object that already
                      has a copy's name. It never deletes one.
                    type: boolean
                  naming:
                    description: Naming defaults to Translate.
                    enum:
                    - Translate
                    - Same
                    type: string
                  resources:
                    description: Resources default to priorityclasses.scheduling.k8s.io.
                    items:
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  source:
                    description: Source is the cluster that the syncer copies from.
                    properties:
                      kubeconfigSecretRef:
                        description: KubeconfigSecretRef may be left out if the preset
                          knows it.
                        properties:
                          fallbackKey:
                            description: FallbackKey serves when Key is missing or
                              its credential is refused.
                            type: string
                          key:
                            description: Key defaults, for a kubeconfig, to "value".
                            type: string
                          name:
                            minLength: 1
                            type: string
                          namespace:
                            description: Namespace defaults to the TrackedCluster's.
                            type: string
                        required:
                        - name
                        type: object
                      server:
                        description: Server overrides the kubeconfig's address.
                        type: string
                    type: object
                required:
                - source
                type: object
              target:
                description: Target is where the objects live. Left out, it is inventoryd's
                  own API server.
                properties:
                  kubeconfigSecretRef:
                    description: KubeconfigSecretRef holds a kubeconfig that runs
                      no program and reads no file.
                    properties:
                      fallbackKey:
                        description: FallbackKey serves when Key is missing or its
                          credential is refused.
                        type: string
                      key:
                        description: Key defaults, for a kubeconfig, to "value".
                        type: string
                      name:
                        minLength: 1
                        type: string
                      namespace:
                        description: Namespace defaults to the TrackedCluster's.
                        type: string
                    required:
                    - name
                    type: object
                  namespaces:
                    description: Namespaces limits inventoryd to these, and to no
                      cluster-scoped kind.
                    items:
                      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: atomic
                  server:
                    description: Server overrides the kubeconfig's address.
                    type: string
                  serverFromAnchor:
                    description: |-
                      ServerFromAnchor is the path of the first anchor's field that holds the
                      address, such as spec.apiEndpoint.
                    type: string
                  tokenSecretRef:
                    description: |-
                      TokenSecretRef holds a bearer token, by default under "token", and a CA
                      under "caBundle" or "ca.crt". It needs server or serverFromAnchor.
                    properties:
                      fallbackKey:
                        description: FallbackKey serves when Key is missing or its
                          credential is refused.
                        type: string
                      key:
                        description: Key defaults, for a kubeconfig, to "value".
                        type: string
                      name:
                        minLength: 1
                        type: string
                      namespace:
                        description: Namespace defaults to the TrackedCluster's.
                        type: string
                    required:
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give kubeconfigSecretRef or tokenSecretRef, not both
                  rule: '!(has(self.kubeconfigSecretRef) && has(self.tokenSecretRef))'
            type: object
            x-kubernetes-validations:
            - message: anchors cannot be edited
              rule: has(self.anchors) == has(oldSelf.anchors)
            - message: preset cannot be edited
              rule: has(self.preset) == has(oldSelf.preset)
          status:
            description: Status mirrors the cluster's state in the inventory.
            properties:
              anchorUIDs:
                description: AnchorUIDs are the UIDs that ownedByAnchor accepts.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              incarnation:
                type: integer
              installation:
                description: Installation is the namespace of the inventoryd that
                  handles the cluster.
                type: string
              observedGeneration:
                format: int64
                type: integer
              phase:
                enum:
                - Pending
                - Active
                - Scheduled
                - Collecting
                - Blocked
                - Removed
                - Abandoned
                type: string
              policy:
                description: Policy is the name of the RemovalPolicy that applies,
                  if one does.
                type: string
              releases:
                format: int64
                type: integer
              removeAt:
                description: RemoveAt is when a scheduled removal starts.
                format: date-time
                type: string
              sequence:
                description: Sequence and Releases show how far that store had come,
                  so that an older copy of it is recognised.
                format: int64
                type: integer
              storeID:
                description: StoreID names the store that holds the inventory.
                type: string
              targetID:
                description: 'TargetID is the pinned identity of the target: a namespace
                  and its UID.'
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
