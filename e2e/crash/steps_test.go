package crash

import (
	"net/http"
	"slices"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

const (
	namespace = "default"
	// testLabel finds the objects that were made for a cluster, marked or not.
	testLabel = "example.com/made-for"
)

func (r *run) newCluster(syncs bool) *cluster {
	name := world.Name()
	tc := world.TrackedCluster(world.Home, name)
	if syncs {
		tc = tc.With("spec: {sync: {source: {kubeconfigSecretRef: {name: source}}}}")
	}
	anchor := r.Create(world.ConfigMap(world.Home, name))
	c := &cluster{Cluster: &world.Cluster{Name: name}, syncs: syncs, steps: 4 + r.IntN(16), answered: map[string]model.EventType{}}
	r.change(func() { r.copyIDs[c.copyID()] = c })
	c.Cluster = r.Track(tc)
	c.Anchor = anchor
	return c
}

func (c *cluster) blank(name string) *world.Object {
	return world.ConfigMap(namespace, name).With("metadata: {labels: {%s: %s}}", testLabel, c.Name)
}

func (r *run) add(c *cluster, made *world.Object, f fate) *object {
	o := &object{Object: made, fate: f, cluster: c}
	c.objects = append(c.objects, o)
	r.change(func() { r.byName[o.GetName()] = append(r.byName[o.GetName()], o) })
	return o
}

func (r *run) decide(o *object, f fate) { r.change(func() { o.fate, o.plain = f, false }) }

// ask makes a call that changes an object's fate, if an answer comes.
func (r *run) ask(o *object, path string, body any, promise model.EventType, f fate) {
	status, text := r.Daemon.Call(http.MethodPost, o.cluster.Path+path, body, nil)
	if status == 0 || status == http.StatusServiceUnavailable {
		f = undecided
	} else {
		require.Less(r.t, status, http.StatusMultipleChoices, "%s: %s", path, text)
		o.cluster.answered[o.UID()] = promise
	}
	r.decide(o, f)
}

// step has one thing happen to a cluster. up tells whether the daemon may be there to call.
func (r *run) step(c *cluster, up bool) {
	c.steps--
	fresh := c.blank(world.Name())
	// The system's later write to an object that was never seen would hide who made it.
	known := slices.DeleteFunc(slices.Clone(c.objects), func(o *object) bool { return !o.plain || !c.has(o.UID()) })
	choice, which := r.IntN(16), r.Int()
	var o *object
	if len(known) > 0 {
		o = known[which%len(known)]
	}
	switch {
	case choice == 0:
		r.add(c, r.Create(fresh), foreign)
	case choice == 1:
		r.add(c, c.Adopt(r.Create(fresh)), stays)
	case choice == 2:
		owner := r.add(c, c.Spawn(fresh), goes)
		r.add(c, r.CreateAs("a-controller", c.blank(world.Name()).OwnedBy(owner.Object)), follows)
	case choice == 3:
		r.add(c, r.Create(fresh.With("%s", c.Marker())), stays)
	case choice == 4 && up && c.phase() == model.Active:
		o = r.add(c, r.Create(fresh), foreign)
		r.ask(o, "/objects", wire.Record{UID: o.UID(), Kind: "ConfigMap", Namespace: namespace, Name: o.GetName()}, model.EventCreated, goes)
	case choice == 5 && up && o != nil:
		r.ask(o, "/objects/"+o.UID()+"/release", nil, model.EventReleased, stays)
	case choice == 6 && o != nil:
		r.Patch(world.Stranger, o.Object, world.KeepMarker)
		r.decide(o, stays)
	case choice == 7 && o != nil:
		r.Patch(world.Stranger, o.Object, "metadata: {labels: {%s: null}}", world.Marker)
		r.decide(o, stays)
	case choice == 8 && o != nil:
		r.Delete(o.Object)
		r.decide(o, vanished)
		r.add(c, r.Create(c.blank(o.GetName())), foreign)
	case choice == 9 && o != nil:
		r.Patch(world.Manager, o.Object, "data: {key: %s}", world.Name())
	default:
		r.add(c, c.Spawn(fresh), goes).plain = true
	}
}

// stepSource creates, deletes or replaces one of the PriorityClasses that the syncer copies.
func (r *run) stepSource() {
	slot, value, again := r.IntN(len(r.sources)), 1+r.IntN(2), r.IntN(3) > 0
	old := r.sources[slot]
	if old != nil {
		r.change(func() { r.withdrawn[old.UID()] = true })
		r.source.Delete(old)
		r.sources[slot] = nil
	}
	if old == nil || again {
		r.sources[slot] = r.source.Create(world.PriorityClass("class-"+string(rune('a'+slot)), value))
	}
}

func (r *run) removeAnchor(c *cluster) {
	r.change(func() { c.doomed = true })
	r.Delete(c.Anchor)
}
