package kube

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"inventoryd.dev/inventoryd/model"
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

// ListWhole reads one page of objects with their bodies. Those of a kind that
// client-go knows come typed, since protobuf costs both sides less. Others are unstructured.
func (c *Conn) ListWhole(ctx context.Context, kind *model.Kind, namespace string, options metav1.ListOptions) (metav1.ListInterface, error) {
	if !scheme.Scheme.Recognizes(GVR(kind).GroupVersion().WithKind(kind.Kind)) {
		return c.Dynamic.Resource(GVR(kind)).Namespace(namespace).List(ctx, options)
	}
	body, err := Collection(c.REST.Get(), kind, namespace).SetHeader("Accept", runtime.ContentTypeProtobuf).
		SpecificallyVersionedParams(&options, scheme.ParameterCodec, corev1.SchemeGroupVersion).Do(ctx).Raw()
	if err != nil {
		return nil, err
	}
	list, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
	if err != nil {
		return nil, err
	}
	page, ok := list.(metav1.ListInterface)
	if !ok {
		return nil, fmt.Errorf("the server answered a list of %s with a %T", kind.Plural(), list)
	}
	return page, nil
}
