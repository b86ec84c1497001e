package observe

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

const longestUID = 64

// MetaOf reduces an object to what rules and evidence need. The result holds no
// value of any label or annotation but the UID of a copy's source.
func MetaOf(kind *model.Kind, o metav1.Object) *model.Meta {
	m := &model.Meta{
		Kind: kind, UID: string(o.GetUID()), Namespace: o.GetNamespace(), Name: o.GetName(), ResourceVersion: o.GetResourceVersion(),
		Created: o.GetCreationTimestamp().Unix(), Generation: o.GetGeneration(), Seen: model.At(time.Now()),
		Finalizers: o.GetFinalizers(), Terminating: o.GetDeletionTimestamp() != nil,
	}
	labels, annotations := o.GetLabels(), o.GetAnnotations()
	owned := readWriters(m, o.GetManagedFields())

	m.Fields = make([]model.Field, 0, len(labels)+len(annotations))
	add := func(section string, mark func(k, v string) model.Mark, values map[string]string) {
		for k, v := range values {
			writers := owned.by(section, "f:"+k)
			m.Fields = append(m.Fields, model.Field{Mark: mark(k, v), Writers: writers})
			if model.IsKeepMarker(k, v) {
				m.Keep = append(m.Keep, model.KeepMarker{Key: k, Writers: writers})
				m.Moving = m.Moving || k == model.KeepKey
			}
		}
	}
	add("f:labels", model.Label, labels)
	add("f:annotations", model.Annotation, annotations)
	slices.SortFunc(m.Keep, func(a, b model.KeepMarker) int { return strings.Compare(a.Key, b.Key) })
	for _, ref := range o.GetOwnerReferences() {
		m.Owners = append(m.Owners, model.Owner{
			UID: string(ref.UID), Controller: ref.Controller != nil && *ref.Controller,
			Writers: owned.by("f:ownerReferences", `k:{"uid":"`+string(ref.UID)+`"}`),
		})
	}

	_, moving := annotations[v1alpha1.MoveAnnotation]
	_, m.MarkedForRemoval = labels[v1alpha1.MarkedForRemovalLabel]
	m.Moving = m.Moving || moving
	if source := annotations[v1alpha1.SourceUIDAnnotation]; len(source) <= longestUID {
		m.Source = source
	}
	return m
}

// Get reads one object's metadata from the server.
func Get(ctx context.Context, conn *kube.Conn, kind *model.Kind, namespace, name string) (*model.Meta, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	o, err := conn.Metadata.Resource(kube.GVR(kind)).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", kind.Named(namespace, name), err)
	}
	return MetaOf(kind, o), nil
}

// ownership holds, for each writer, its fields in each section of metadata.
type ownership []map[string]map[string]struct{}

func (o ownership) by(section, field string) (writers model.WriterSet) {
	for i, sections := range o {
		if _, owns := sections[section][field]; owns {
			writers |= 1 << i
		}
	}
	return writers
}

func readWriters(m *model.Meta, entries []metav1.ManagedFieldsEntry) ownership {
	owned := make(ownership, min(len(entries), model.MaxWriters))
	m.Writers = make([]model.Writer, len(entries))
	for i, entry := range entries {
		w := &m.Writers[i]
		w.Manager, w.Status = entry.Manager, entry.Subresource == "status"
		if entry.Time != nil {
			w.Time = entry.Time.Unix()
		}
		if entry.FieldsV1 == nil {
			continue
		}
		raw := entry.FieldsV1.GetRawBytes()
		w.Fields = crc32.ChecksumIEEE(raw)
		if !bytes.Contains(raw, []byte(`"f:metadata"`)) {
			w.Body = len(raw) > len("{}")
			continue
		}
		// An entry that does not parse owns nothing, and so proves nothing.
		var top map[string]json.RawMessage
		if json.Unmarshal(raw, &top) == nil && i < len(owned) {
			w.Body = len(top) > 1 || top["f:metadata"] == nil
			_ = json.Unmarshal(top["f:metadata"], &owned[i])
		}
	}
	return owned
}
