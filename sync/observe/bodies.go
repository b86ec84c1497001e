package observe

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

type versionedBody struct {
	version string
	*graph.Body
}

// bodyVersion changes whenever what the object names may have.
func bodyVersion(kind model.GroupKind, generation int64, resourceVersion string) string {
	switch {
	case generation > 0:
		return strconv.FormatInt(generation, 10)
	case kind == model.Pod:
		return "fixed"
	}
	return resourceVersion
}

// Bodies returns, by UID, what the graph needs of some objects' bodies. It reads
// each once for all clusters. An object that has gone, or may not be read, has none.
// The labels of rules narrow the lists.
func (s *Session) Bodies(ctx context.Context, objects []*model.Meta, rules *match.Rules) (map[string]*graph.Body, error) {
	byFeed := map[*feed][]*model.Meta{}
	s.mu.RLock()
	for _, m := range objects {
		if f := s.feeds[s.feedKeyOf(m.Kind.GroupKind, m.Namespace)]; f != nil {
			byFeed[f] = append(byFeed[f], m)
		}
	}
	s.mu.RUnlock()
	bodies := make(map[string]*graph.Body, len(objects))
	var mu sync.Mutex
	var g errgroup.Group
	for f, objects := range byFeed {
		g.Go(func() error {
			f.reading.Lock()
			defer f.reading.Unlock()
			if err := f.readBodies(ctx, objects, rules); err != nil {
				return fmt.Errorf("learn what %s need: %w", objects[0].Kind.Plural(), err)
			}
			mu.Lock()
			defer mu.Unlock()
			for _, m := range objects {
				if body := f.bodies[m.UID].Body; body != nil {
					bodies[m.UID] = body
				}
			}
			return nil
		})
	}
	return bodies, g.Wait()
}

func (f *feed) readBodies(ctx context.Context, objects []*model.Meta, rules *match.Rules) error {
	var unread []*model.Meta
	for _, m := range objects {
		if !f.hasBody(m) {
			unread = append(unread, m)
		}
	}
	if len(unread) == 0 {
		return nil
	}
	if f.bodies == nil {
		f.bodies = map[string]versionedBody{}
	}
	f.session.Read(func(v View) {
		maps.DeleteFunc(f.bodies, func(uid string, _ versionedBody) bool { return v.Object(uid) == nil })
	})
	var readings []reading
	if unread[0].Is(model.CRD) { // few of them are wanted, and all are large
		for _, m := range unread {
			readings = append(readings, readingOf(m))
		}
	} else {
		f.session.Read(func(view View) {
			if len(f.session.planning) > 1 {
				unread = f.withTracked(unread)
			}
			readings = planReadings(view, unread, markersOf(unread, rules))
		})
	}
	var keeping sync.Mutex
	var g errgroup.Group
	g.SetLimit(kube.InFlight)
	for _, r := range readings {
		g.Go(func() error { return f.listBodies(ctx, r, &keeping) })
	}
	return g.Wait()
}

func (f *feed) hasBody(m *model.Meta) bool {
	return f.bodies[m.UID].version == bodyVersion(m.Kind.GroupKind, m.Generation, m.ResourceVersion)
}

// withTracked adds the other clusters' objects. While several plan at once, a fleet may be going, and each would ask for its own.
func (f *feed) withTracked(unread []*model.Meta) []*model.Meta {
	asked := make(map[string]bool, len(unread))
	for _, m := range unread {
		asked[m.UID] = true
	}
	for m := range f.objects() {
		if len(f.session.trackersOf[m.UID]) > 0 && !asked[m.UID] && !f.hasBody(m) {
			unread = append(unread, m)
		}
	}
	return unread
}

func (f *feed) listBodies(ctx context.Context, r reading, keeping *sync.Mutex) error {
	kind := r.objects[0].Kind
	list := func(ctx context.Context, options metav1.ListOptions) (metav1.ListInterface, error) {
		return f.session.Conn.ListWhole(ctx, kind, r.namespace, options)
	}
	_, err := kube.EachPage(ctx, r.options, list, func(page metav1.ListInterface) error {
		keeping.Lock()
		defer keeping.Unlock()
		return meta.EachListItem(page.(runtime.Object), func(item runtime.Object) error { return f.keepBody(kind.GroupKind, item) })
	})
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

func (f *feed) keepBody(kind model.GroupKind, item runtime.Object) error {
	o := item.(metav1.Object)
	uid, version := string(o.GetUID()), bodyVersion(kind, o.GetGeneration(), o.GetResourceVersion())
	if f.bodies[uid].version == version {
		return nil
	}
	o.SetManagedFields(nil)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(item)
	if err == nil {
		f.bodies[uid] = versionedBody{version, graph.ReadBody(kind, fields)}
	}
	return err
}
