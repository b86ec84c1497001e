package policy

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
)

// Policies are those of one namespace.
type Policies struct {
	client    rest.Interface
	namespace string
	informer  cache.SharedIndexInformer
	onChange  func()
	listing   pace.Shared[[]*v1alpha1.RemovalPolicy]
	// answered is closed once the first list has been taken in, or has failed.
	answered chan struct{}
	answer   func()

	mu  sync.Mutex
	err error
}

// Follow takes a client for inventoryd's API group. It makes no request. onChange may not block.
func Follow(client rest.Interface, namespace string, onChange func()) (*Policies, error) {
	p := &Policies{client: client, namespace: namespace, onChange: onChange, answered: make(chan struct{})}
	p.listing.Run = p.list
	p.answer = sync.OnceFunc(func() { close(p.answered) })
	lw := cache.NewFilteredListWatchFromClient(client, v1alpha1.PolicyResource, namespace, func(*metav1.ListOptions) {})
	p.informer = kube.NewInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			list, err := lw.ListWithContext(ctx, o)
			if err != nil {
				p.note(ctx, err)
			}
			return list, err
		},
		// A watch starts once the list before it is on its way into the cache.
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			w, err := lw.WatchWithContext(ctx, o)
			cache.WaitFor(ctx, "", p.informer.HasSyncedChecker())
			p.note(ctx, err)
			return w, err
		},
	}, &v1alpha1.RemovalPolicy{}, nil)
	_, err := p.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(any) { onChange() },
		UpdateFunc: func(old, now any) {
			if !Same(old.(*v1alpha1.RemovalPolicy), now.(*v1alpha1.RemovalPolicy)) {
				onChange()
			}
		},
		DeleteFunc: func(any) { onChange() },
	})
	return p, err
}

// Same tells whether two versions of a policy ask for the same. Nil is none.
func Same(a, b *v1alpha1.RemovalPolicy) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.UID == b.UID && a.Generation == b.Generation
}

// note takes how a request went.
func (p *Policies) note(ctx context.Context, err error) {
	if p.meansNone(ctx, err) {
		err = nil
	}
	p.mu.Lock()
	changed := (err == nil) != (p.err == nil)
	p.err = err
	p.mu.Unlock()
	p.answer()
	if changed {
		p.onChange()
	}
}

// meansNone tells whether a request failed only because the CRD is not installed.
func (p *Policies) meansNone(ctx context.Context, failure error) bool {
	if !apierrors.IsNotFound(failure) && !apierrors.IsForbidden(failure) {
		return false
	}
	var served metav1.APIResourceList
	err := p.client.Get().Timeout(kube.Timeout).Do(ctx).Into(&served)
	return err == nil && !slices.ContainsFunc(served.APIResources, func(r metav1.APIResource) bool { return r.Name == v1alpha1.PolicyResource })
}

// Run returns once ctx has ended.
func (p *Policies) Run(ctx context.Context) { p.informer.RunWithContext(ctx) }

// Answered is closed once All means anything.
func (p *Policies) Answered() <-chan struct{} { return p.answered }

// All returns them, or why they are not known.
func (p *Policies) All() (all []*v1alpha1.RemovalPolicy, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err != nil {
		return nil, fmt.Errorf("the RemovalPolicies cannot be read: %w", p.err)
	}
	for _, cached := range p.informer.GetStore().List() {
		all = append(all, cached.(*v1alpha1.RemovalPolicy))
	}
	return all, nil
}

// Live is All by a request, which callers at the same time share.
func (p *Policies) Live(ctx context.Context) ([]*v1alpha1.RemovalPolicy, error) {
	return p.listing.Do(ctx)
}

func (p *Policies) list() (all []*v1alpha1.RemovalPolicy, _ error) {
	ctx, list := context.Background(), &v1alpha1.RemovalPolicyList{}
	err := p.client.Get().Namespace(p.namespace).Resource(v1alpha1.PolicyResource).Timeout(kube.Timeout).Do(ctx).Into(list)
	if err != nil && !p.meansNone(ctx, err) {
		return nil, fmt.Errorf("the RemovalPolicies cannot be read: %w", err)
	}
	for i := range list.Items {
		all = append(all, &list.Items[i])
	}
	return all, nil
}

// Stands asks the API server whether a policy, which may be nil, is still as it was.
func (p *Policies) Stands(ctx context.Context, known *v1alpha1.RemovalPolicy) (bool, error) {
	if known == nil {
		return true, nil
	}
	live := &v1alpha1.RemovalPolicy{}
	err := p.client.Get().Namespace(p.namespace).Resource(v1alpha1.PolicyResource).Name(known.Name).Timeout(kube.Timeout).Do(ctx).Into(live)
	if err != nil && !kube.Absent(err) {
		return false, fmt.Errorf("read the RemovalPolicy %s: %w", known.Name, err)
	}
	return Same(known, live), nil
}
