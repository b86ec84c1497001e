---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: removalpolicies.inventoryd.dev
spec:
  group: inventoryd.dev
  names:
    kind: RemovalPolicy
    listKind: RemovalPolicyList
    plural: removalpolicies
    singular: removalpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.priority
      name: Priority
      type: integer
    - jsonPath: .spec.removal.gracePeriod
      name: Grace Period
      type: string
    - jsonPath: .spec.removal.approval
      name: Approval
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: RemovalPolicy gives many clusters their removal settings. It
          counts only in inventoryd's own namespace.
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
            description: PolicySpec says which clusters a policy is for, and what
              it gives them.
            properties:
              clusters:
                description: Clusters chooses them. Every field must match. Left out,
                  all clusters do.
                properties:
                  namespaceSelector:
                    description: NamespaceSelector is for the labels of that namespace.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  namespaces:
                    description: Namespaces are for that of the cluster's first anchor.
                      A "*" stands for any text.
                    items:
                      pattern: ^[-a-z0-9*]{1,63}$
                      type: string
                    maxItems: 256
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                  presets:
                    description: Presets names some of those that `inventoryd presets`
                      lists.
                    items:
                      type: string
                    maxItems: 32
                    minItems: 1
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              priority:
                description: 'Priority chooses among the policies that match a cluster:
                  the highest applies, and then the first by name.'
                format: int32
                type: integer
              removal:
                description: Removal is as in a TrackedCluster, whose own fields come
                  first. The preset's come after it.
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
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
