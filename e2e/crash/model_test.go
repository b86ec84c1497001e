package crash

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

// fate is what a removal has to do with an object.
type fate int

const (
	// foreign is no business of the cluster's, and stays is in its receipt.
	foreign fate = iota
	stays
	goes
	// follows goes with its owner.
	follows
	// undecided is the fate after a call that the kill left without an answer.
	undecided
	// vanished has been deleted by the test.
	vanished
)

type object struct {
	*world.Object
	fate    fate
	cluster *cluster
	// plain is true of the system's object to which anything may still happen.
	plain bool
}

type cluster struct {
	*world.Cluster
	objects []*object
	// steps is how many more things happen to it before its anchor goes.
	steps         int
	syncs, doomed bool
	// events are those that the API has shown, and answered the types that it has promised by an answer.
	events   []wire.Event
	answered map[string]model.EventType
}

func (c *cluster) copyID() string {
	return match.CopyID(model.Key{Namespace: world.Home, Name: c.Name})
}

func (c *cluster) syncsOn() bool { return c.syncs && !c.doomed }

func (c *cluster) has(uid string, types ...model.EventType) bool {
	return slices.ContainsFunc(c.events, func(e wire.Event) bool { return e.UID == uid && (len(types) == 0 || slices.Contains(types, e.Type)) })
}

func (c *cluster) phase() model.Phase {
	for _, e := range slices.Backward(c.events) {
		if e.Phase != "" {
			return e.Phase
		}
	}
	return model.Pending
}

// ledger is the model: what may be deleted, by the test's own account.
type ledger struct {
	// mu guards these, and each fate and doomed, against the tap.
	mu      sync.Mutex
	byName  map[string][]*object
	copyIDs map[string]*cluster
	// withdrawn holds the UIDs of the sources that have been deleted.
	withdrawn map[string]bool
	// sent holds the UIDs of each cluster's DELETEs.
	sent map[*cluster][]string
	// bodies holds, by UID, each object as it was when a DELETE that could take it was on its way.
	bodies map[string][]map[string]any
}

func (l *ledger) change(fn func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	fn()
}

var (
	priorityClasses = schema.GroupVersionResource{Group: "scheduling.k8s.io", Version: "v1", Resource: "priorityclasses"}
	configMaps      = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
)

// judge sees each DELETE on its way. It has to carry the UID of an object that may go now.
func (r *run) judge(name string, body []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deletes++
	for _, o := range r.byName[name] {
		if bytes.Contains(body, []byte(o.UID())) {
			r.sent[o.cluster] = append(r.sent[o.cluster], o.UID())
			if live, err := r.Conn.Dynamic.Resource(configMaps).Namespace(namespace).Get(context.Background(), name, metav1.GetOptions{}); err == nil {
				r.noteBody(live, body)
			}
			assert.True(r.t, o.cluster.doomed && o.fate != foreign && o.fate != stays, "a wrong DELETE of %s, of %s", o, o.cluster.Name)
			return
		}
	}
	if !assert.Empty(r.t, r.byName[name], "a DELETE of %s with no UID of its", name) {
		return
	}
	live, err := r.Conn.Dynamic.Resource(priorityClasses).Get(context.Background(), name, metav1.GetOptions{})
	if err != nil || !bytes.Contains(body, []byte(live.GetUID())) {
		assert.Regexp(r.t, "[0-9a-f-]{36}", string(body), "a DELETE of %s with no UID", name)
		return // it can delete nothing
	}
	c := r.copyIDs[live.GetLabels()[v1alpha1.CopyLabel]]
	if assert.True(r.t, c != nil && (c.doomed || r.withdrawn[live.GetAnnotations()[v1alpha1.SourceUIDAnnotation]]), "a wrong DELETE of the copy %s", name) {
		r.sent[c] = append(r.sent[c], string(live.GetUID()))
		r.noteBody(live, body)
	}
}

// noteBody remembers an object if a DELETE's preconditions fit it.
func (l *ledger) noteBody(live *unstructured.Unstructured, request []byte) {
	var options metav1.DeleteOptions
	if json.Unmarshal(request, &options) == nil && *options.Preconditions.UID == live.GetUID() && *options.Preconditions.ResourceVersion == live.GetResourceVersion() {
		l.bodies[string(live.GetUID())] = append(l.bodies[string(live.GetUID())], live.Object)
	}
}

// auditSaved checks that undo has each body that a DELETE has taken. It returns false if the kill comes first.
func (r *run) auditSaved(c *cluster, sent []string) bool {
	deleted := map[string][]map[string]any{}
	r.change(func() {
		for _, uid := range sent {
			deleted[uid] = r.bodies[uid]
		}
	})
	all, ok := list[wire.Saved](r, c.Path+"/saved")
	if !ok {
		return false
	}
	saved := map[string][]map[string]any{}
	for _, s := range all {
		var o unstructured.Unstructured
		require.NoError(r.t, o.UnmarshalJSON(s.Manifest))
		saved[s.UID] = append(saved[s.UID], o.Object)
	}
	for uid, bodies := range deleted {
		for _, body := range bodies {
			require.Contains(r.t, saved[uid], body, "%s sent a DELETE with no manifest on disk", c.Name)
		}
	}
	return true
}

// list reads a whole list, unless the kill comes first.
func list[T any](r *run, path string) (items []T, ok bool) {
	for next := ""; ; {
		var page wire.List[T]
		if status, _ := r.Daemon.Call(http.MethodGet, path+"?limit=1000"+next, nil, &page); status != http.StatusOK {
			return nil, false
		}
		items, next = append(items, page.Items...), "&continue="+page.Continue
		if page.Continue == "" {
			return items, true
		}
	}
}

// audit reads a cluster's log, which has to go on from all that was ever shown or promised.
func (r *run) audit(c *cluster) bool {
	r.mu.Lock()
	sent := slices.Clone(r.sent[c])
	r.mu.Unlock()
	events, ok := list[wire.Event](r, c.Path+"/events")
	if !ok {
		return false
	}
	if len(c.events) > 0 {
		require.Equal(r.t, c.events, events[:min(len(events), len(c.events))], "%s has lost an event", c.Name)
	}
	r.events += len(events) - len(c.events)
	c.events = events
	for uid, promised := range c.answered {
		require.True(r.t, c.has(uid, promised), "%s has lost the acknowledged %s of %s", c.Name, promised, uid)
	}
	for _, uid := range sent {
		require.True(r.t, c.has(uid, model.EventDeleteIntended), "%s sent a DELETE of %s with no intent on disk", c.Name, uid)
	}
	return r.auditSaved(c, sent)
}

func (r *run) copiesOf(c *cluster) []*world.Object {
	return r.List(world.PriorityClass("", 0), v1alpha1.CopyLabel+"="+c.copyID())
}

// settle holds a finished removal against the model, and deletes what it left.
func (r *run) settle(c *cluster) bool {
	results, ok := list[wire.Result](r, c.Path+"/receipt")
	if !ok {
		return false
	}
	outcomes := map[string]model.Outcome{}
	for _, result := range results {
		require.NotContains(r.t, outcomes, result.UID, "%s is twice in the receipt", result.Ref)
		require.NotEqual(r.t, model.OutcomePending, result.Outcome, "%s of %s", result.Ref, c.Name)
		outcomes[result.UID] = result.Outcome
	}
	for _, e := range c.events {
		require.True(r.t, e.UID == "" || outcomes[e.UID] != "", "%s is missing from the receipt of %s", e.Object(), c.Name)
	}
	require.Empty(r.t, r.copiesOf(c), "%s has left copies", c.Name)

	alive, left := map[string]bool{}, r.List(world.ConfigMap(namespace, ""), testLabel+"="+c.Name)
	for _, o := range left {
		alive[o.UID()] = true
	}
	for _, o := range c.objects {
		allowed := map[bool]map[fate][]model.Outcome{
			true:  {foreign: {""}, stays: {model.OutcomeKept, model.OutcomeLeaked}, undecided: {"", model.OutcomeKept, model.OutcomeLeaked}},
			false: {goes: {model.OutcomeDeleted}, follows: {model.OutcomeDeleted, model.OutcomeGone}, undecided: {model.OutcomeDeleted}, vanished: {"", model.OutcomeGone}},
		}[alive[o.UID()]][o.fate]
		require.Contains(r.t, allowed, outcomes[o.UID()], "%s of %s has the fate %d, and is alive: %t", o, c.Name, o.fate, alive[o.UID()])
	}
	r.Delete(left...)
	return true
}
