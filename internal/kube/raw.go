package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"inventoryd.dev/inventoryd/model"
)

// EachRaw hands take each object of a list as the server's own JSON, which has
// every field, whatever its version. Only one at a time is in memory.
func (c *Conn) EachRaw(ctx context.Context, kind *model.Kind, namespace string, options metav1.ListOptions, take func(json.RawMessage) error) error {
	page := func(ctx context.Context, options metav1.ListOptions) (*metav1.ListMeta, error) {
		body, err := Collection(c.REST.Get(), kind, namespace).SetHeader("Accept", runtime.ContentTypeJSON).
			SpecificallyVersionedParams(&options, scheme.ParameterCodec, corev1.SchemeGroupVersion).Stream(ctx)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		return decodeList(body, take)
	}
	if _, err := EachPage(ctx, options, page, func(*metav1.ListMeta) error { return nil }); err != nil {
		return fmt.Errorf("list %s: %w", kind.Plural(), err)
	}
	return nil
}

func decodeList(body io.Reader, take func(json.RawMessage) error) (*metav1.ListMeta, error) {
	decoder, meta := json.NewDecoder(body), &metav1.ListMeta{}
	if _, err := decoder.Token(); err != nil {
		return nil, err
	}
	for decoder.More() {
		field, err := decoder.Token()
		switch {
		case err != nil:
		case field == "metadata":
			err = decoder.Decode(meta)
		case field == "items":
			err = decodeItems(decoder, take)
		default:
			err = decoder.Decode(new(json.RawMessage))
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := decoder.Token() // a list that was cut short lacks its closing brace
	return meta, err
}

func decodeItems(decoder *json.Decoder, take func(json.RawMessage) error) error {
	if opening, err := decoder.Token(); err != nil || opening == nil {
		return err
	}
	for decoder.More() {
		var item json.RawMessage
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		if err := take(item); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}
