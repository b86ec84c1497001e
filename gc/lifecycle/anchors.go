package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
)

// sighting is one live read of a cluster's anchors.
type sighting struct {
	at  time.Time
	err error
	// objects has, for each of the spec's anchors, those that exist.
	objects [][]*model.Meta
	// uninstalled says which anchor's kind is going or gone, if any is.
	uninstalled string
	// crds holds the UIDs of the anchors' CRDs, by name.
	crds   map[string]string
	moving []bool
}

func (s *sighting) where(terminating bool) (found []*model.Meta) {
	for _, m := range slices.Concat(s.objects...) {
		if m.Terminating == terminating {
			found = append(found, m)
		}
	}
	return found
}

func (s *sighting) live() []*model.Meta        { return s.where(false) }
func (s *sighting) terminating() []*model.Meta { return s.where(true) }

// leaving returns a terminating anchor that more than inventoryd's finalizer holds, or nil.
func (s *sighting) leaving() *model.Meta {
	for _, m := range s.terminating() {
		if !slices.Equal(m.Finalizers, []string{v1alpha1.AnchorFinalizer}) {
			return m
		}
	}
	return nil
}

// first returns the UID of the first anchor, if it is alive.
func (s *sighting) first() string {
	if len(s.objects) == 0 || len(s.objects[0]) == 0 || s.objects[0][0].Terminating {
		return ""
	}
	return s.objects[0][0].UID
}

// anchorReader reads a cluster's anchors. It is safe on any goroutine.
type anchorReader struct {
	*Controller
	identity  *kube.Conn
	namespace string
	spec      []v1alpha1.Anchor
	// crds is ClusterState.AnchorCRDs.
	crds map[string]string
}

func (r *runner) anchorReader() anchorReader {
	return anchorReader{r.Controller, r.identity, r.key.Namespace, r.spec.Anchors, r.life.AnchorCRDs}
}

// resolve returns an anchor with no Kind if that is not served.
func (a anchorReader) resolve(ctx context.Context, anchor v1alpha1.Anchor, maxAge time.Duration) (Anchor, *kube.Catalog, error) {
	gk := model.GroupKind(anchor.GroupKind())
	catalog, err := a.home.Catalog(ctx, maxAge)
	if err == nil && catalog.Kind(gk) == nil && maxAge > time.Second {
		catalog, err = a.home.Catalog(ctx, time.Second)
	}
	if err != nil {
		return Anchor{}, nil, err
	}
	resolved := Anchor{Kind: catalog.Kind(gk), Name: anchor.Name, Labels: anchor.Labels}
	if resolved.Kind == nil {
		return resolved, catalog, catalog.Broken[gk.Group]
	}
	if resolved.Kind.Namespaced {
		resolved.Namespace = cmp.Or(anchor.Namespace, a.namespace)
	}
	return resolved, catalog, nil
}

// read believes that several anchors are all gone only when a second look
// agrees. The reads are not one snapshot, and an object can pass from one
// anchor's labels to another's between them.
func (a anchorReader) read(ctx context.Context) (sighting, []Anchor) {
	s, resolved := a.readOnce(ctx)
	if s.err == nil && len(a.spec) > 1 && len(s.live()) == 0 {
		return a.readOnce(ctx)
	}
	return s, resolved
}

func (a anchorReader) readOnce(ctx context.Context) (s sighting, resolved []Anchor) {
	ctx, cancel := context.WithTimeout(ctx, 3*kube.Timeout)
	defer cancel()
	for _, spec := range a.spec {
		anchor, _, err := a.resolve(ctx, spec, time.Hour)
		var objects []*model.Meta
		if err == nil && anchor.Kind != nil {
			if objects, err = a.fetch(ctx, anchor); err != nil && !kube.Denied(err) {
				// Its version, or its whole kind, may have been taken out of service.
				if now, _, _ := a.resolve(ctx, spec, 0); now.Kind != anchor.Kind {
					if anchor, _, err = a.resolve(ctx, spec, time.Second); err == nil && anchor.Kind != nil {
						objects, err = a.fetch(ctx, anchor)
					}
				}
			}
		}
		if err == nil && anchor.Kind == nil {
			s.uninstalled = "the anchor's kind " + spec.GroupKind().String() + " is not served"
		}
		s.objects, s.err, resolved = append(s.objects, objects), cmp.Or(s.err, err), append(resolved, anchor)
	}
	for i, anchor := range resolved {
		if s.err == nil && anchor.Kind != nil && !anchor.Kind.Builtin && !anchor.Kind.Aggregated {
			s.err = a.checkCRD(ctx, &s, a.spec[i], anchor.Kind)
		}
	}
	s.at = time.Now()
	return s, resolved
}

func (a anchorReader) fetch(ctx context.Context, anchor Anchor) ([]*model.Meta, error) {
	if anchor.Name != "" {
		m, err := observe.Get(ctx, a.identity, anchor.Kind, anchor.Namespace, anchor.Name)
		if kube.Absent(err) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		return []*model.Meta{m}, nil
	}
	selector, err := labels.ValidatedSelectorFromSet(anchor.Labels)
	if err != nil {
		return nil, fmt.Errorf("the anchor's labels: %w", err)
	}
	list, err := a.identity.Metadata.Resource(kube.GVR(anchor.Kind)).Namespace(anchor.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, fmt.Errorf("list the anchors: %w", err)
	}
	var objects []*model.Meta
	for i := range list.Items {
		objects = append(objects, observe.MetaOf(anchor.Kind, &list.Items[i]))
	}
	return objects, nil
}

// discoveryLag is how long discovery may take to show that a CRD is terminating.
const discoveryLag = 2 * time.Second

// checkCRD comes after the read of the anchor, since a CRD is marked as
// terminating before its instances go.
func (a anchorReader) checkCRD(ctx context.Context, s *sighting, spec v1alpha1.Anchor, kind *model.Kind) error {
	name := kind.Plural()
	crd, err := a.Home.Metadata.Resource(kube.CRDs).Get(ctx, name, metav1.GetOptions{})
	switch {
	case kube.Denied(err) && len(s.live()) > 0:
	case kube.Denied(err):
		// Discovery needs no rights, and drops the verb create for a terminating CRD.
		select {
		case <-ctx.Done():
		case <-time.After(discoveryLag):
		}
		_, catalog, err := a.resolve(ctx, spec, 0)
		if err != nil {
			return err
		}
		if !catalog.Kinds[kind.GroupKind].Creatable {
			s.uninstalled = "the CRD " + name + " is terminating or missing"
		}
	case kube.Absent(err) || (err == nil && crd.DeletionTimestamp != nil):
		s.uninstalled = "the CRD " + name + " is terminating or missing"
	case err != nil:
		return fmt.Errorf("read the anchor's CRD: %w", err)
	default:
		if known := a.crds[name]; known != "" && known != string(crd.UID) {
			s.uninstalled = "the CRD " + name + " was uninstalled and installed again"
		}
		if s.crds == nil {
			s.crds = map[string]string{}
		}
		s.crds[name] = string(crd.UID)
	}
	return nil
}

// lookAtAnchors reads the anchors live, and keeps a watch on them.
func (r *runner) lookAtAnchors(ctx context.Context) sighting {
	if len(r.spec.Anchors) == 0 {
		return sighting{}
	}
	// Asked before the read: a watch that starts after it could miss a delete in between.
	watching := r.anchors.watching()
	s, resolved := r.anchorReader().read(ctx)
	if s.err == nil && !r.anchors.covers(r.identity, resolved) {
		next := r.watchAnchors(resolved)
		r.anchors.close()
		r.anchors, watching = next, false
	}
	if s.err != nil || !watching {
		r.retry()
	}
	if s.err != nil {
		return s
	}

	r.anchors.setLive(s.live())
	r.anchors.catchUp(ctx, &s)
	s.moving = make([]bool, len(s.objects))
	for i, objects := range s.objects {
		if s.moving[i] = slices.ContainsFunc(objects, func(m *model.Meta) bool { return m.Moving }); len(objects) == 0 {
			s.moving[i] = r.anchors.leftMoving(i, i < len(r.life.Moving) && r.life.Moving[i])
		}
	}
	if len(s.live()) > 0 {
		// An anchor that left while another lives on has not moved the cluster.
		if r.life.Phase == model.Pending {
			r.anchors.forgetDepartures()
			for i, objects := range s.objects {
				s.moving[i] = s.moving[i] && len(objects) > 0
			}
		}
		if !maps.Equal(r.life.AnchorCRDs, s.crds) {
			r.life.AnchorCRDs = s.crds
		}
	}
	if r.life.Moving = nil; slices.Contains(s.moving, true) {
		r.life.Moving = s.moving
	}
	return s
}

func (r *runner) describeAnchors() string {
	var names []string
	for _, anchor := range r.spec.Anchors {
		name := cmp.Or(anchor.Name, "{"+labels.Set(anchor.Labels).String()+"}")
		names = append(names, model.Ref{Kind: anchor.Kind, Namespace: anchor.Namespace, Name: name}.String())
	}
	return strings.Join(names, ", ")
}

// selects tells whether an object is this anchor.
func (a Anchor) selects(m *model.Meta) bool {
	return m.Is(a.Kind.GroupKind) && m.Namespace == a.Namespace && (a.Name == m.Name || (a.Name == "" && match.HasAll(&m.Sight, match.Labels(a.Labels))))
}

// Among returns the objects that are this anchor.
func (a Anchor) Among(objects []*model.Meta) []*model.Meta {
	return slices.DeleteFunc(slices.Clone(objects), func(m *model.Meta) bool { return !a.selects(m) })
}
