package kube

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Client is the part of any of client-go's clients that lists and watches.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// ListWatch adapts a client. The selectors of narrow apply to every request.
func ListWatch[L runtime.Object](client Client[L], narrow metav1.ListOptions) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			o.LabelSelector, o.FieldSelector = narrow.LabelSelector, narrow.FieldSelector
			return client.List(ctx, o)
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			o.LabelSelector, o.FieldSelector = narrow.LabelSelector, narrow.FieldSelector
			return client.Watch(ctx, o)
		},
	}
}

// NewInformer returns an informer that lists the latest state, never a cache's,
// and lists again if the server has gone back in time. It then calls wentBack, which may be nil.
func NewInformer(lw cache.ListerWatcherWithContext, example runtime.Object, wentBack func()) cache.SharedIndexInformer {
	var renewal WatchRenewal
	return cache.NewSharedIndexInformer(WithoutStreaming(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			o.ResourceVersion, o.ResourceVersionMatch = "", ""
			list, err := lw.ListWithContext(ctx, o)
			if err == nil {
				renewal.Listed()
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			w, err := renewal.Watch(ctx, lw, o)
			if errors.Is(err, ErrWentBack) && wentBack != nil {
				wentBack()
			}
			return w, err
		},
	}), example, 0, nil)
}

type noStreaming struct{}

func (noStreaming) IsWatchListSemanticsUnSupported() bool { return true }

// WithoutStreaming makes a reflector call list, and not ask a watch for the first state.
func WithoutStreaming(lw *cache.ListWatch) cache.ListerWatcher {
	return cache.ToListWatcherWithWatchListSemantics(lw, noStreaming{})
}
