package kube

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Newer tells whether one resourceVersion is known to come after another of the same kind.
func Newer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}

// ErrWentBack means that an API server has gone back in time, as after a
// restore of etcd. A reflector takes it for an expired version, and lists again.
var ErrWentBack = apierrors.NewResourceExpired("the API server has gone back in time")

// fullWatch is less than the shortest time for which a watch is asked to last.
const fullWatch = 4 * time.Minute

// WatchRenewal guards the successive watches of one kind. A server that has gone
// back in time accepts a watch at a version that it has not reached, and says
// nothing on it. So a watch that follows a break first asks for the latest version.
type WatchRenewal struct {
	// began is when the last watch did. It is zero after a failure.
	began  time.Time
	listed bool
}

// Listed says that the next watch starts from a list that has just been made.
func (r *WatchRenewal) Listed() { r.listed = true }

// Watch starts one, or returns ErrWentBack.
func (r *WatchRenewal) Watch(ctx context.Context, lw cache.ListerWatcherWithContext, options metav1.ListOptions) (watch.Interface, error) {
	unbroken := r.listed || (!r.began.IsZero() && time.Since(r.began) > fullWatch)
	*r = WatchRenewal{}
	if !unbroken {
		latest, err := LatestVersion(ctx, lw)
		if err != nil {
			return nil, err
		}
		if Newer(options.ResourceVersion, latest) {
			return nil, ErrWentBack
		}
	}
	w, err := lw.WatchWithContext(ctx, options)
	if err == nil {
		r.began = time.Now()
	}
	return w, err
}

// LatestVersion returns how far the server has come.
func LatestVersion(ctx context.Context, lw cache.ListerWithContext) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*Timeout)
	defer cancel()
	list, err := lw.ListWithContext(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return "", err
	}
	return list.(metav1.ListInterface).GetResourceVersion(), nil
}
