package observe

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

type versionedUse struct {
	version string
	Use
}

// useVersion changes whenever what the object names may have.
func useVersion(kind model.GroupKind, generation int64, resourceVersion string) string {
	switch {
	case kind == model.Pod:
		return "fixed"
	case generation > 0:
		return strconv.FormatInt(generation, 10)
	}
	return resourceVersion
}

// Uses returns, by UID, what the given objects of the kinds in Users name in
// their bodies. It reads each body once for all clusters, and keeps only the
// names. An object that has gone, or may not be read, names nothing.
func (s *Session) Uses(ctx context.Context, users []*model.Meta) (map[string]Use, error) {
	byFeed := map[*feed][]*model.Meta{}
	s.mu.RLock()
	for _, m := range users {
		if f := s.feeds[s.feedKeyOf(m.Kind.GroupKind, m.Namespace)]; f != nil {
			byFeed[f] = append(byFeed[f], m)
		}
	}
	s.mu.RUnlock()
	uses := make(map[string]Use, len(users))
	var mu sync.Mutex
	var g errgroup.Group
	for f, users := range byFeed {
		g.Go(func() error {
			f.reading.Lock()
			defer f.reading.Unlock()
			if err := f.readUses(ctx, users); err != nil {
				return fmt.Errorf("learn what %s need: %w", users[0].Kind.Plural(), err)
			}
			mu.Lock()
			defer mu.Unlock()
			for _, m := range users {
				uses[m.UID] = f.uses[m.UID].Use
			}
			return nil
		})
	}
	return uses, g.Wait()
}

func (f *feed) readUses(ctx context.Context, users []*model.Meta) error {
	var unread []*model.Meta
	for _, m := range users {
		if f.uses[m.UID].version != useVersion(m.Kind.GroupKind, m.Generation, m.ResourceVersion) {
			unread = append(unread, m)
		}
	}
	if len(unread) > 0 {
		if f.uses == nil {
			f.uses = map[string]versionedUse{}
		}
		f.session.Read(func(v View) {
			maps.DeleteFunc(f.uses, func(uid string, _ versionedUse) bool { return v.Object(uid) == nil })
		})
		if err := f.listBodies(ctx, unread); err != nil && !apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

// listBodies makes the narrowest list that has them all.
func (f *feed) listBodies(ctx context.Context, unread []*model.Meta) error {
	kind, namespace, selector := unread[0].Kind, unread[0].Namespace, kube.NameSelector(unread[0].Name)
	for _, m := range unread[1:] {
		if selector = ""; m.Namespace != namespace {
			namespace = ""
		}
	}
	// A consistent list could wait 100 ms for the server's cache. That cache is sure
	// to reach an object's own version, but with an older etcd not a list's.
	options := metav1.ListOptions{Limit: 500, FieldSelector: selector, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
	options.ResourceVersion = unread[0].ResourceVersion
	for _, m := range unread {
		if newer(m.ResourceVersion, options.ResourceVersion) {
			options.ResourceVersion = m.ResourceVersion
		}
	}
	for {
		body, err := kube.Collection(f.session.Conn.REST.Get(), kind, namespace).Timeout(6*kube.Timeout).
			SetHeader("Accept", runtime.ContentTypeProtobuf).
			SpecificallyVersionedParams(&options, scheme.ParameterCodec, corev1.SchemeGroupVersion).Do(ctx).Raw()
		if err != nil {
			return err
		}
		list, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
		if err != nil {
			return err
		}
		err = meta.EachListItem(list, func(item runtime.Object) error {
			o := item.(metav1.Object)
			f.uses[string(o.GetUID())] = versionedUse{useVersion(kind.GroupKind, o.GetGeneration(), o.GetResourceVersion()), useOf(item)}
			return nil
		})
		options.ResourceVersion, options.ResourceVersionMatch = "", ""
		if options.Continue = list.(metav1.ListInterface).GetContinue(); err != nil || options.Continue == "" {
			return err
		}
	}
}
