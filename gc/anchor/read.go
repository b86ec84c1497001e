package anchor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Reader reads a cluster's anchors live. It is safe on any goroutine.
type Reader struct {
	// Home is inventoryd's own identity, and Identity the cluster's, on the same server.
	Home, Identity *kube.Conn
	Catalogs       kube.Catalogs
	// Namespace is the TrackedCluster's.
	Namespace string
	Specs     []v1alpha1.Anchor
	// KnownCRDs is AnchorNotes.CRDs.
	KnownCRDs map[string]string
}

// Reading is one live read. It never changes once shared.
type Reading struct {
	At  time.Time
	Err error
	// Anchors and Objects have an entry for each of the spec's.
	Anchors []Anchor
	Objects [][]*model.Meta
	// KindGone says which anchor's kind is going or gone, if any is.
	KindGone string

	// versions holds, for each anchor, one from which a watch would show all later changes to it, or "".
	versions []string
	crds     map[string]string
}

// All returns the objects that exist, in the order of the spec.
func (r *Reading) All() []*model.Meta { return slices.Concat(r.Objects...) }

// Live returns those that are not terminating.
func (r *Reading) Live() []*model.Meta {
	return slices.DeleteFunc(r.All(), func(m *model.Meta) bool { return m.Terminating })
}

// Served returns the anchors whose kinds are.
func (r *Reading) Served() []Anchor {
	return slices.DeleteFunc(slices.Clone(r.Anchors), func(a Anchor) bool { return a.Kind == nil })
}

// Resolve looks up the kind of the spec's anchor i, in a catalog of at most some age.
func (r Reader) Resolve(ctx context.Context, i int, maxAge time.Duration) (Anchor, error) {
	spec := r.Specs[i]
	a := Anchor{Name: spec.Name, Labels: spec.Labels, Selector: SelectorsOf(r.Specs[i:i+1], r.Namespace)[0]}
	for _, age := range []time.Duration{maxAge, min(maxAge, time.Second)} {
		catalog, err := r.Catalogs.Catalog(ctx, age)
		if err != nil {
			return a, err
		}
		if found := catalog.Resolve(a.kind); len(found) > 0 && a.kind.Fits(found[0].Kind) {
			a.Kind = found[0].Kind
			if a.Kind.Namespaced {
				a.Namespace = a.namespace
			}
			return a, nil
		}
		if age <= time.Second {
			return a, catalog.Broken[spec.GroupKind().Group]
		}
	}
	return a, nil
}

// Read believes that several anchors are all gone only when a second look
// agrees. The reads are not one snapshot, and an object can pass from one
// anchor's labels to another's between them.
func (r Reader) Read(ctx context.Context) Reading {
	reading := r.ReadOnce(ctx)
	if reading.Err == nil && len(r.Specs) > 1 && len(reading.Live()) == 0 {
		return r.ReadOnce(ctx)
	}
	return reading
}

// ReadOnce reads each anchor in turn.
func (r Reader) ReadOnce(ctx context.Context) (reading Reading) {
	ctx, cancel := context.WithTimeout(ctx, 3*kube.Timeout)
	defer cancel()
	for i, spec := range r.Specs {
		a, objects, version, err := r.readAnchor(ctx, i)
		if err == nil && a.Kind == nil {
			reading.KindGone = "the anchor's kind " + spec.GroupKind().String() + " is not served"
		}
		reading.Anchors, reading.Objects = append(reading.Anchors, a), append(reading.Objects, objects)
		reading.versions, reading.Err = append(reading.versions, version), cmp.Or(reading.Err, err)
	}
	for _, a := range reading.Served() {
		if reading.Err == nil && !a.Kind.Builtin && !a.Kind.Aggregated {
			reading.Err = r.checkCRD(ctx, &reading, a.Kind)
		}
	}
	reading.At = time.Now()
	return reading
}

func (r Reader) readAnchor(ctx context.Context, i int) (a Anchor, objects []*model.Meta, version string, err error) {
	a, err = r.Resolve(ctx, i, time.Hour)
	if err != nil || a.Kind == nil {
		return a, nil, "", err
	}
	objects, version, err = r.fetch(ctx, a)
	if err == nil || kube.Denied(err) {
		return a, objects, version, err
	}
	// Its version, or its whole kind, may have been taken out of service.
	now, failure := r.Resolve(ctx, i, 0)
	switch {
	case failure != nil || now.Kind == a.Kind:
		return a, nil, "", err
	case now.Kind == nil:
		return now, nil, "", nil
	}
	objects, version, err = r.fetch(ctx, now)
	return now, objects, version, err
}

func (r Reader) fetch(ctx context.Context, a Anchor) (objects []*model.Meta, version string, err error) {
	if a.Name == "" {
		selector, err := labels.ValidatedSelectorFromSet(a.Labels)
		if err != nil {
			return nil, "", fmt.Errorf("the anchor's labels: %w", err)
		}
		return observe.List(ctx, r.Identity, a.Kind, a.Namespace, selector.String())
	}
	m, err := observe.Get(ctx, r.Identity, a.Kind, a.Namespace, a.Name)
	switch {
	case kube.Absent(err):
		return nil, "", nil
	case err != nil:
		return nil, "", err
	}
	return []*model.Meta{m}, m.ResourceVersion, nil
}

func (r Reader) checkCRD(ctx context.Context, reading *Reading, kind *model.Kind) error {
	name := kind.Plural()
	crd, err := ReadCRD(ctx, r.Home, r.Catalogs, kind, len(reading.Live()) > 0)
	if err != nil {
		return err
	}
	switch known := r.KnownCRDs[name]; {
	case crd.Leaving:
		reading.KindGone = "the CRD " + name + " is terminating or missing"
	case crd.UID == "":
	default:
		if known != "" && known != crd.UID {
			reading.KindGone = "the CRD " + name + " was uninstalled and installed again"
		}
		if reading.crds == nil {
			reading.crds = map[string]string{}
		}
		reading.crds[name] = crd.UID
	}
	return nil
}

// CRD is that of an anchor's kind.
type CRD struct {
	// UID is empty if it may not be read.
	UID string
	// Leaving is true if it is terminating or gone, and so takes living clusters' anchors along.
	Leaving bool
}

// discoveryLag is how long discovery may take to show that a CRD is terminating.
const discoveryLag = 2 * time.Second

// ReadCRD comes after a read of the anchors, since a CRD is marked as terminating
// before its instances go. If an anchor was alive, no time is spent on a CRD that may not be read.
func ReadCRD(ctx context.Context, conn *kube.Conn, catalogs kube.Catalogs, kind *model.Kind, anchorAlive bool) (CRD, error) {
	crd, err := conn.Metadata.Resource(kube.CRDs).Get(ctx, kind.Plural(), metav1.GetOptions{})
	switch {
	case err == nil:
		return CRD{UID: string(crd.UID), Leaving: crd.DeletionTimestamp != nil}, nil
	case kube.Absent(err):
		return CRD{Leaving: true}, nil
	case !kube.Denied(err):
		return CRD{}, fmt.Errorf("read the CRD %s: %w", kind.Plural(), err)
	case anchorAlive:
		return CRD{}, nil
	}
	// Discovery needs no rights, and drops the verb create for a terminating CRD.
	pace.Sleep(ctx, discoveryLag)
	catalog, err := catalogs.Catalog(ctx, 0)
	if err != nil {
		return CRD{}, err
	}
	return CRD{Leaving: !catalog.Kinds[kind.GroupKind].Creatable}, nil
}

// Fields reads some of the first anchor's, by paths such as spec.apiEndpoint. One that is missing is empty.
func (r Reader) Fields(ctx context.Context, reading *Reading, paths ...string) ([]string, error) {
	if len(reading.Objects) == 0 || len(reading.Objects[0]) == 0 {
		return nil, errors.New("the target's address is in an anchor that has not been seen")
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	m := reading.Objects[0][0]
	whole, err := r.Identity.Dynamic.Resource(kube.GVR(m.Kind)).Namespace(m.Namespace).Get(ctx, m.Name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read the target's address from %s: %w", m.Ref(), err)
	}
	if string(whole.GetUID()) != m.UID {
		return nil, fmt.Errorf("%s was replaced while it was read", m.Ref())
	}
	values := make([]string, len(paths))
	for i, path := range paths {
		values[i], _, _ = unstructured.NestedString(whole.Object, strings.Split(path, ".")...)
	}
	return values, nil
}

// NamespaceGone tells whether a namespace is terminating or gone. One that may not be read is not known to be.
func (r Reader) NamespaceGone(ctx context.Context, name string) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	namespace, err := r.Home.Metadata.Resource(kube.Namespaces).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err == nil:
		return namespace.DeletionTimestamp != nil, nil
	case kube.Absent(err):
		return true, nil
	case kube.Denied(err):
		return false, nil
	}
	return false, fmt.Errorf("read the namespace %s: %w", name, err)
}
