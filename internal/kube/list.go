package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// pageTimeout bounds the request for one page.
const pageTimeout = time.Minute

// EachPage hands take one page of a list after another, so that no more than
// one is in memory. It returns the list's resourceVersion.
func EachPage[L metav1.ListInterface](
	ctx context.Context, options metav1.ListOptions, list func(context.Context, metav1.ListOptions) (L, error), take func(L) error,
) (version string, err error) {
	for {
		pageCtx, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := list(pageCtx, options)
		cancel()
		if err != nil {
			return "", err
		}
		if err := take(page); err != nil {
			return "", err
		}
		if page.GetContinue() == "" {
			return page.GetResourceVersion(), nil
		}
		// The token holds the version, and the server refuses both together.
		options.Continue, options.ResourceVersion, options.ResourceVersionMatch = page.GetContinue(), "", ""
	}
}
