package access

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// informers tell of changes to Secrets and ServiceAccounts. All clusters share them.
type informers struct {
	mu      sync.Mutex
	running map[scope]*informer
}

type scope struct {
	resource  schema.GroupVersionResource
	namespace string
}

type informer struct {
	stop func()
	// healthy is true while the watch is known to work.
	healthy   atomic.Bool
	followers map[cache.ObjectName][]*follower
}

// follower is told of changes to one object. Nil is told of none.
type follower struct {
	all      *informers
	scope    scope
	informer *informer
	name     cache.ObjectName
	// on is given whether the object carries the grant.
	on func(granted bool)
}

func (g *Grants) follow(resource schema.GroupVersionResource, name model.Ref) *follower {
	if g.onChange == nil {
		return nil
	}
	b := g.broker
	f := &follower{all: &b.informers, scope: scope{resource, name.Namespace}, name: cache.NewObjectName(name.Namespace, name.Name)}
	f.on = func(granted bool) { g.onChange(!granted && !g.Trusted()) }
	if name.Namespace != b.Namespace && len(b.Namespaces) == 0 {
		f.scope.namespace = metav1.NamespaceAll // one watch serves every tenant
	}
	all := f.all
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.running == nil {
		all.running = map[scope]*informer{}
	}
	if all.running[f.scope] == nil {
		all.running[f.scope] = all.start(b.Home, f.scope)
	}
	f.informer = all.running[f.scope]
	f.informer.followers[f.name] = append(f.informer.followers[f.name], f)
	return f
}

func (all *informers) start(conn *kube.Conn, s scope) *informer {
	i := &informer{followers: map[cache.ObjectName][]*follower{}}
	lw := kube.ListWatch(conn.Metadata.Resource(s.resource).Namespace(s.namespace), metav1.ListOptions{})
	setHealth := func(err error) {
		if i.healthy.Swap(err == nil) && err != nil {
			all.tellAll(i)
		}
	}
	shared := kube.NewInformer(&cache.ListWatch{
		ListWithContextFunc: lw.ListWithContextFunc,
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			w, err := lw.WatchWithContext(ctx, o)
			setHealth(err)
			return w, err
		},
	}, &metav1.PartialObjectMetadata{}, nil)
	tell := func(obj any) { all.tell(i, obj) }
	// These fail only on an informer that has started.
	_ = shared.SetTransform(keepOnlyTheGrant)
	_ = shared.SetWatchErrorHandler(func(_ *cache.Reflector, err error) { setHealth(err) })
	_, _ = shared.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: tell, UpdateFunc: func(_, obj any) { tell(obj) }, DeleteFunc: tell})

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { shared.RunWithContext(ctx) })
	i.stop = func() {
		cancel()
		running.Wait()
	}
	return i
}

// keepOnlyTheGrant drops the other metadata, which can hold a Secret's data.
func keepOnlyTheGrant(obj any) (any, error) {
	o, ok := obj.(*metav1.PartialObjectMetadata)
	if !ok {
		return obj, nil
	}
	kept := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, ResourceVersion: o.ResourceVersion}}
	if isGranted(o) {
		kept.Annotations = map[string]string{v1alpha1.CredentialAnnotation: "true"}
	}
	return kept, nil
}

func (all *informers) tell(i *informer, obj any) {
	name, _ := cache.DeletionHandlingObjectToName(obj) // every object has a name
	o, known := obj.(metav1.Object)
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, f := range i.followers[name] {
		f.on(known && isGranted(o))
	}
}

// tellAll has every cluster read its credentials again, and go on doing so.
func (all *informers) tellAll(i *informer) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, followers := range i.followers {
		for _, f := range followers {
			f.on(true)
		}
	}
}

func (f *follower) watching() bool { return f != nil && f.informer.healthy.Load() }

func (f *follower) stop() {
	if f == nil {
		return
	}
	i := f.informer
	f.all.mu.Lock()
	i.followers[f.name] = slices.DeleteFunc(i.followers[f.name], func(other *follower) bool { return other == f })
	if len(i.followers[f.name]) == 0 {
		delete(i.followers, f.name)
	}
	last := len(i.followers) == 0
	if last {
		delete(f.all.running, f.scope)
	}
	f.all.mu.Unlock()
	if last {
		i.stop()
	}
}
