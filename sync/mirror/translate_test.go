package mirror

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

var dev = model.Key{Namespace: "team-a", Name: "dev"}

// resolvedLayout looks sync.resources up among a few of Kubernetes' own kinds.
func resolvedLayout(cluster model.Key, spec *v1alpha1.Sync, home string) layout {
	catalog := &kube.Catalog{Kinds: map[model.GroupKind]kube.Served{}}
	for _, kind := range append(slices.Concat(slices.Collect(maps.Values(makers))...), priorityClass, volumeClaim) {
		catalog.Kinds[kind.GroupKind] = kube.Served{Kind: kind}
	}
	l := layoutOf(cluster, spec, home)
	l.kinds, _, _ = l.resolve(catalog, true)
	return l
}

var priorityClass = builtin(model.PriorityClass.Group, model.PriorityClass.Kind, "priorityclasses")

func parse(t *testing.T, format string, args ...any) *object {
	t.Helper()
	o := &object{}
	require.NoError(t, yaml.Unmarshal(fmt.Appendf(nil, "{"+format+"}", args...), &o.Object))
	return o
}

func TestTranslate(t *testing.T) {
	l := resolvedLayout(dev, &v1alpha1.Sync{}, "")
	neighbour, class := translated(dev, "apps", "ref"), translated(dev, "", "ref")
	for name, tc := range map[string]struct {
		kind         model.GroupKind
		source, want string
	}{
		"a class is never the default, and is capped": {model.PriorityClass, "value: 2000001000, globalDefault: true", "value: 1000000000"},
		"a low priority stays":                        {model.PriorityClass, "value: -5, description: d", "value: -5, description: d"},
		"what belongs to the source stays behind": {
			model.ConfigMap,
			`status: {a: b}, metadata: {uid: u, resourceVersion: "1", generateName: g, finalizers: [f], ownerReferences: [{uid: o}], deletionTimestamp: now,
			labels: {app: web, inventoryd.dev/copy-of: other, app.kubernetes.io/name: inventoryd, kustomize.toolkit.fluxcd.io/prune: disabled},
			annotations: {note: kept, hold.inventoryd.dev/x: z, helm.sh/resource-policy: Keep, kubectl.kubernetes.io/last-applied-configuration: secret}}`,
			"metadata: {labels: {app: web}, annotations: {note: kept}}",
		},
		"no spelling makes a default class": {
			model.StorageClass, `metadata: {annotations: {storageclass.beta.kubernetes.io/is-default-class: "true", snapshot.storage.kubernetes.io/is-default-class: "true"}}`, "",
		},
		"a role joins no aggregate":       {model.ClusterRole, `rules: [{verbs: [get]}], aggregationRule: {}, metadata: {labels: {anything: "true"}}`, "rules: [{verbs: [get]}]"},
		"a Secret is no record of Helm's": {model.Secret, "metadata: {labels: {owner: helm, name: x}}", "metadata: {labels: {name: x}}"},
		"nor is a ConfigMap":              {model.ConfigMap, "metadata: {labels: {owner: helm}}", ""},
		"another owner stays":             {model.Secret, "metadata: {labels: {owner: me}}", "metadata: {labels: {owner: me}}"},
		"a binding grants nothing":        {model.ClusterRoleBinding, "roleRef: {name: admin}, subjects: [{name: me}]", "roleRef: {name: admin}"},
		"a Service gets addresses of its own": {
			model.Service, "spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1], externalIPs: [192.0.2.1], ports: [{port: 80, nodePort: 30000}]}", "spec: {ports: [{port: 80}]}",
		},
		"a headless Service stays so": {model.Service, "spec: {clusterIP: None, clusterIPs: [None]}", "spec: {clusterIP: None}"},
		"a manual selector stays":     {job, "spec: {manualSelector: true, selector: {matchLabels: {a: b}}}", "spec: {manualSelector: true, selector: {matchLabels: {a: b}}}"},
		"a pod names only copies": {
			model.GroupKind{Group: "batch", Kind: "CronJob"},
			`spec: {jobTemplate: {spec: {template: {spec: {serviceAccountName: ref, priorityClassName: ref, runtimeClassName: hosts,
			volumes: [{secret: {secretName: ref}}], initContainers: [{envFrom: [{secretRef: {name: ref}}]}]}}}}}`,
			fmt.Sprintf(`spec: {jobTemplate: {spec: {template: {spec: {serviceAccountName: %s, priorityClassName: %s, runtimeClassName: hosts,
			volumes: [{secret: {secretName: %[1]s}}], initContainers: [{envFrom: [{secretRef: {name: %[1]s}}]}]}}}}}`, neighbour, class),
		},
		"a volume names no Secret of the host's": {
			model.PersistentVolume, "spec: {csi: {driver: disk, nodeStageSecretRef: {namespace: apps, name: ref}}}",
			fmt.Sprintf(`spec: {claimRef: {namespace: team-a, name: %q}, csi: {driver: disk, nodeStageSecretRef: {namespace: team-a, name: %s}}}`, noClaim, neighbour),
		},
		"a binding names its role's copy": {model.RoleBinding, "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ref}",
			"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: " + neighbour + "}"},
		"a pod is never critical to the host": {
			model.Pod, "spec: {priorityClassName: system-node-critical, priority: 2000001000, nodeName: node, serviceAccountName: default}", "spec: {serviceAccountName: default}",
		},
		"a custom kind is not taken for Kubernetes' own": {model.GroupKind{Group: "example.com", Kind: "Pod"}, "spec: {nodeName: node}", "spec: {nodeName: node}"},
	} {
		t.Run(name, func(t *testing.T) {
			source, want := parse(t, "%s", tc.source), parse(t, "%s", tc.want)
			for o, ref := range map[*object]model.Ref{source: {Namespace: "apps", Name: "one"}, want: l.place(tc.kind, "apps", "one")} {
				o.SetAPIVersion("v1")
				o.SetKind(tc.kind.Kind)
				o.SetNamespace(ref.Namespace)
				o.SetName(ref.Name)
			}
			before := source.DeepCopy()
			assert.Equal(t, want, l.translate(tc.kind, source))
			assert.Equal(t, before, source, "the source is shared, and was changed")
		})
	}
}

func TestRefusal(t *testing.T) {
	const home = "inventoryd-system"
	operators := model.Key{Namespace: home, Name: "dev"}
	for name, tc := range map[string]struct {
		cluster model.Key
		naming  v1alpha1.Naming
		kind    model.GroupKind
		source  string
		refused bool
	}{
		"an account's token":                         {dev, "", model.Secret, "type: kubernetes.io/service-account-token", true},
		"a bootstrap token":                          {dev, "", model.Secret, "type: bootstrap.kubernetes.io/token", true},
		"a translated Secret":                        {operators, "", model.Secret, "metadata: {namespace: inventoryd-system}", false},
		"a Secret that could be another's key":       {operators, v1alpha1.NamingSame, model.Secret, "metadata: {namespace: inventoryd-system}", true},
		"anything of a tenant in inventoryd's place": {dev, v1alpha1.NamingSame, model.ConfigMap, "metadata: {namespace: inventoryd-system}", true},
		"the name of a record of Helm's":             {dev, v1alpha1.NamingSame, model.ConfigMap, "metadata: {name: sh.helm.release.v1.x.v2}", true},
		"that name translated":                       {dev, "", model.ConfigMap, "metadata: {name: sh.helm.release.v1.x.v2}", false},
		"a Secret elsewhere":                         {dev, v1alpha1.NamingSame, model.Secret, "metadata: {namespace: apps}", false},
	} {
		l := resolvedLayout(tc.cluster, &v1alpha1.Sync{Naming: tc.naming}, home)
		assert.Equal(t, tc.refused, l.refusal(tc.kind, parse(t, "%s", tc.source)) != nil, name)
	}
}

func TestDisownDropsOnlyWhatCompletesAClaim(t *testing.T) {
	want := parse(t, "metadata: {labels: {a: x, b: x, c: x}, annotations: {d: x}}")
	disown(priorityClass, want, func(m *model.Meta) bool {
		return (m.Has(model.Label("a", "x")) && m.Has(model.Label("b", "x"))) || m.Has(model.Annotation("d", "x"))
	})
	assert.Equal(t, parse(t, "metadata: {labels: {a: x, c: x}}"), want)
}

func TestIsCopy(t *testing.T) {
	const label, digest = "labels: {inventoryd.dev/copy-of: x}", "annotations: {inventoryd.dev/digest: x}"
	for name, tc := range map[string]struct {
		manager, marks string
		want           bool
	}{
		"a copy that lost its marks":      {v1alpha1.SyncManager, "", true},
		"an import of a copy":             {"vcluster", label + ", " + digest, true},
		"what Kubernetes made from one":   {"kube-controller-manager", digest, true},
		"what Kubernetes made otherwise":  {"kube-controller-manager", "", false},
		"an original with only the label": {"kubectl", label, false},
	} {
		assert.Equal(t, tc.want, isCopy(parse(t, "metadata: {managedFields: [{manager: %s}], %s}", tc.manager, tc.marks)), name)
	}
}

func TestHelmsRecordsArePassedOver(t *testing.T) {
	l := resolvedLayout(dev, &v1alpha1.Sync{}, "")
	assert.True(t, l.passesOver(model.Secret, parse(t, "type: helm.sh/release.v1")))
	assert.False(t, l.passesOver(model.Secret, parse(t, "type: Opaque")))
}
