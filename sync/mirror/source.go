package mirror

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

var errNotOnSource = errors.New("the source does not serve it")

// listing is all that the source has of a kind.
type listing struct {
	// sources are filed by the names of their copies.
	sources map[model.Ref]*object
	// client and version are where a watch goes on from. client is nil if the kind's CRD is gone.
	client  dynamic.ResourceInterface
	version string
	// lineage lasts as long as the watch, so that each controller is read once.
	lineage *lineage
}

// watchSource keeps the copier's sources current. It lists anew whenever a watch
// ends, since another cluster, or a restored etcd, may be what ended it.
func (c *copier) watchSource(ctx context.Context) {
	for retries := reconnects; ctx.Err() == nil; pace.Sleep(ctx, retries.Fail()) {
		found, err := c.readSource(ctx)
		if err == nil {
			c.replaceSources(ctx, found.sources)
			start := time.Now()
			err = c.followSource(ctx, found)
			if time.Since(start) > retries.Longest {
				retries.Reset()
			}
		}
		if err != nil && ctx.Err() == nil {
			c.setFault(sourceFault(fmt.Errorf("read %s: %w", c.kind.Plural(), err)))
		}
	}
}

// readSource returns a live read that the session's source is known to have answered.
func (c *copier) readSource(ctx context.Context) (*listing, error) {
	found, err := c.listSource(ctx, c.kind)
	if apierrors.IsNotFound(err) {
		found, err = c.listOtherVersion(ctx)
	}
	if fault := c.witness(ctx); fault != nil {
		return nil, fault
	}
	return found, err
}

func (c *copier) listSource(ctx context.Context, kind *model.Kind) (*listing, error) {
	found := &listing{sources: map[model.Ref]*object{}, client: c.source.Dynamic.Resource(kube.GVR(kind)), lineage: c.newLineage(ctx)}
	var err error
	found.version, err = list(ctx, found.client, "", func(o *object) error {
		copied, err := c.admit(o, found.lineage)
		if copied {
			found.sources[c.placeOf(o)] = o
		}
		return err
	})
	return found, err
}

func (c *copier) newLineage(ctx context.Context) *lineage {
	return &lineage{layout: &c.layout, known: map[types.UID]bool{}, read: func(kind *model.Kind, namespace, name string) (metav1.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
		defer cancel()
		o, err := c.source.Metadata.Resource(kube.GVR(kind)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
		if kube.Absent(err) {
			return nil, nil
		}
		return o, err
	}}
}

// listOtherVersion is for a source that lacks the target's preferred version.
func (c *copier) listOtherVersion(ctx context.Context) (*listing, error) {
	catalog, err := c.source.Discover(ctx, nil)
	if err != nil {
		return nil, err
	}
	if kind := catalog.Kind(c.kind.GroupKind); kind != nil {
		return c.listSource(ctx, kind)
	}
	if !c.kind.Builtin && !c.kind.Aggregated && catalog.Broken[c.kind.Group] == nil {
		ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
		defer cancel()
		if _, err := c.source.Metadata.Resource(kube.CRDs).Get(ctx, c.kind.Plural(), metav1.GetOptions{}); kube.Absent(err) {
			return &listing{}, nil
		}
	}
	return nil, errNotOnSource
}

const pageSize = 500

// list reads the latest state, never a cache's, and returns its version.
func list(ctx context.Context, client dynamic.ResourceInterface, selector string, fn func(*object) error) (string, error) {
	return kube.EachPage(ctx, metav1.ListOptions{Limit: pageSize, LabelSelector: selector}, client.List, func(page *unstructured.UnstructuredList) error {
		for _, item := range page.Items {
			if err := fn(&item); err != nil {
				return err
			}
		}
		return nil
	})
}

// admit tells whether an object is to have a copy. It sheds what would only take up memory.
func (c *copier) admit(o *object, l *lineage) (bool, error) {
	if c.passesOver(c.kind.GroupKind, o) {
		return false, nil
	}
	graph.Drop(o.Object, "status", "metadata.managedFields")
	child, err := l.descends(c.kind.GroupKind, o)
	return !child && err == nil, err
}

func (c *copier) placeOf(o *object) model.Ref {
	return c.place(c.kind.GroupKind, o.GetNamespace(), o.GetName())
}

func (c *copier) followSource(ctx context.Context, from *listing) error {
	if from.client == nil {
		return errNotOnSource
	}
	w, err := from.client.Watch(ctx, metav1.ListOptions{ResourceVersion: from.version})
	if err != nil {
		return err
	}
	defer w.Stop()
	if err := c.witness(ctx); err != nil {
		return err
	}
	c.setFault(nil)
	for event := range w.ResultChan() {
		o, ok := event.Object.(*object)
		if !ok || event.Type == watch.Error {
			break // the next list shows whether anything is wrong
		}
		name := c.placeOf(o)
		if event.Type == watch.Deleted {
			o = nil
		} else if copied, err := c.admit(o, from.lineage); err != nil {
			return err
		} else if !copied {
			o = nil
		}
		c.setSource(name, o, event.Type == watch.Deleted)
	}
	return nil
}
