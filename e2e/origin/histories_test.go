package origin

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"inventoryd.dev/inventoryd/internal/testenv/world"
)

// kind is one that histories are made of.
type kind struct {
	blank func(namespace, name string) *world.Object
	// body takes a number, and gives another value of a field that may be edited for each.
	body string
}

func of(apiVersion, name, fixed string) func(namespace, name string) *world.Object {
	return func(namespace, objectName string) *world.Object {
		return world.Make(apiVersion, name, namespace, objectName).With("%s", fixed)
	}
}

func clusterScoped(blank func(namespace, name string) *world.Object) func(namespace, name string) *world.Object {
	return func(_, name string) *world.Object { return blank("", name) }
}

const (
	rbac     = "rbac.authorization.k8s.io/v1"
	template = "selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: c, image: none}]}}"
	someRule = "rules: [{apiGroups: [''], resources: [pods], verbs: [get], resourceNames: [n%d]}]"
)

var kinds = []kind{
	{of("v1", "ConfigMap", ""), "data: {key: v%d}"},
	{of("v1", "Secret", ""), "stringData: {key: v%d}"},
	{of("v1", "ServiceAccount", ""), "imagePullSecrets: [{name: n%d}]"},
	{of("v1", "Service", "spec: {clusterIP: None, ports: [{port: 80}]}"), "spec: {selector: {app: v%d}}"},
	{world.Claim, "metadata: {annotations: {size: v%d}}"},
	{of("apps/v1", "Deployment", "spec: {replicas: 0, paused: true, "+template+"}"), "spec: {minReadySeconds: %d}"},
	{of("apps/v1", "StatefulSet", "spec: {replicas: 0, serviceName: s, "+template+"}"), "spec: {minReadySeconds: %d}"},
	{of("networking.k8s.io/v1", "NetworkPolicy", ""), "spec: {podSelector: {matchLabels: {app: v%d}}}"},
	{of(rbac, "Role", ""), someRule},
	{of(rbac, "RoleBinding", "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}"), "subjects: [{kind: User, name: u%d}]"},
	{clusterScoped(of(rbac, "ClusterRole", "")), someRule},
	{clusterScoped(of("scheduling.k8s.io/v1", "PriorityClass", "value: 1")), "description: v%d"},
	{clusterScoped(of("v1", "Namespace", "")), "metadata: {annotations: {team: v%d}}"},
	{of("example.com/v1", "Widget", ""), "spec: {size: %d}"},
}

// The ways to write.
const (
	create = "create"
	update = "update"
	patch  = "patch"
	apply  = "apply"
	// own gives an object an ownerReference to one of the system's, and no marker.
	own = "own"
)

// moments are further apart than managedFields can blur.
const (
	moments   = 3
	momentGap = 2500 * time.Millisecond
)

type write struct {
	moment       int
	manager, how string
	// fields is what a quick controller patches. Everyone else writes a whole manifest.
	fields string
}

// history is all that happens to one object.
type history struct {
	kind
	blank  *world.Object
	writes []write
	// last is the object after its last write.
	last *world.Object
}

func (h *history) systems() bool { return h.writes[0].manager == world.Manager }

func (h *history) String() string { return fmt.Sprintf("%s %v", h.blank, h.writes) }

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func randomHistory(rng *rand.Rand, k kind, namespace string) *history {
	h := &history{kind: k, blank: k.blank(namespace, world.Name())}
	person := pick(rng, "kubectl-edit", "terraform", "argocd")
	// A program keeps to one way of writing: by apply, or by the older verbs.
	applies := map[string]bool{world.Manager: rng.IntN(3) == 0, person: rng.IntN(3) == 0}
	add := func(moment int, manager string) {
		how := pick(rng, update, patch)
		if len(h.writes) == 0 {
			how = create
		}
		if applies[manager] {
			how = apply
		}
		h.writes = append(h.writes, write{moment: moment, manager: manager, how: how})
	}
	add(0, pick(rng, world.Manager, person))
	if rng.IntN(3) == 0 {
		fields := pick(rng, "metadata: {finalizers: [example.com/quick]}", "metadata: {labels: {quick: x}}", "metadata: {annotations: {quick: x}}")
		h.writes = append(h.writes, write{manager: "quick-controller", how: patch, fields: fields})
	}
	if !h.systems() {
		add(min(1, rng.IntN(4)), world.Manager) // one take-over in four comes at once
		if rng.IntN(8) == 0 {
			h.writes[len(h.writes)-1].how = own
			return h
		}
	}
	for moment := 1; moment < moments; moment++ {
		if rng.IntN(3) == 0 {
			add(moment, pick(rng, world.Manager, world.Manager, person))
		}
	}
	return h
}

// play carries out the writes of one moment. owner is an object of the system's.
func (h *history) play(c *world.Cluster, moment int, owner *world.Object) {
	for i, w := range h.writes {
		if w.moment != moment {
			continue
		}
		fields := fmt.Sprintf(h.body, i+1)
		manifest := h.blank.With("%s", fields)
		if w.manager == world.Manager {
			manifest = manifest.With("%s", c.Marker())
		}
		var written *world.Object
		switch {
		case w.fields != "":
			written = c.Patch(w.manager, manifest, "%s", w.fields)
		case w.how == create:
			written = c.CreateAs(w.manager, manifest)
		case w.how == apply:
			written = c.Apply(w.manager, manifest)
		case w.how == own:
			written = c.Patch(w.manager, manifest, "%s", world.Owners(owner))
		case w.how == patch:
			text, err := json.Marshal(manifest.Object)
			require.NoError(c.T, err)
			written = c.Patch(w.manager, manifest, "%s", text)
		default:
			written = replace(c, w.manager, manifest)
		}
		h.last = written
	}
}

// replace is a full update. The system sends its manifest as it is, and a person edits what is there.
func replace(c *world.Cluster, manager string, manifest *world.Object) *world.Object {
	var written *unstructured.Unstructured
	require.NoError(c.T, retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
		live := c.Get(manifest)
		next := &world.Object{Unstructured: manifest.DeepCopy()}
		if manager != world.Manager {
			text, _ := json.Marshal(manifest.Object)
			next = live.With("%s", text)
		}
		next.SetResourceVersion(live.GetResourceVersion())
		next.SetFinalizers(live.GetFinalizers())
		written, err = c.Resource(next).Update(c.T.Context(), next.Unstructured, metav1.UpdateOptions{FieldManager: manager})
		return err
	}))
	return &world.Object{Unstructured: written}
}

// trace is all that a list shows of who wrote to an object, and when. Histories with the same one cannot be told apart.
func (h *history) trace() string {
	trace := []string{h.blank.GetKind(), fmt.Sprint(h.last.GetGeneration() > 1)}
	for _, e := range h.last.GetManagedFields() {
		if e.Subresource == "" {
			atCreation := e.Time.Sub(h.last.GetCreationTimestamp().Time) <= time.Second
			trace = append(trace, fmt.Sprint(e.Manager == world.Manager, e.Operation, atCreation, e.FieldsV1.GetRawString()))
		}
	}
	slices.Sort(trace)
	return strings.Join(trace, " ")
}

// erased tells whether the system took an object over within a second of its creation, and left its creator no field.
func (h *history) erased() bool {
	atOnce := slices.ContainsFunc(h.writes, func(w write) bool { return w.moment == 0 && w.manager == world.Manager })
	return atOnce && !slices.ContainsFunc(h.last.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == h.writes[0].manager && e.Time.Sub(h.last.GetCreationTimestamp().Time) <= time.Second
	})
}
