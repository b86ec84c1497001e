package mirror

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

type object = unstructured.Unstructured

// The annotations that only the syncer reads, beside those of package v1alpha1.
const (
	sourceNamespaceAnnotation = v1alpha1.Group + "/source-namespace"
	// sourceClusterAnnotation is the identity of the cluster that last had the source.
	sourceClusterAnnotation = v1alpha1.Group + "/source-cluster"
	// digestAnnotation tells which translation was last written. The copy itself
	// does not, once the server has defaulted and admission has changed it.
	digestAnnotation = v1alpha1.Group + "/digest"
	// missingAnnotation holds when a new source cluster was first seen to lack
	// the source, and that cluster's identity.
	missingAnnotation = v1alpha1.Group + "/source-missing"
)

// translate returns what a source's copy should be, without inventoryd's marks.
func (l *layout) translate(kind model.GroupKind, source *object) *object {
	want := &object{Object: runtime.DeepCopyJSON(bodyOf(source))}
	name := l.place(kind, source.GetNamespace(), source.GetName())
	want.SetGroupVersionKind(source.GroupVersionKind())
	want.SetNamespace(name.Namespace)
	want.SetName(name.Name)
	editMetadata(want, source, func(_ section, values map[string]string) { maps.DeleteFunc(values, staysBehind) })
	for _, template := range templates(kind, want) {
		// Other tools' labels stay, since a selector may rest on them.
		editMetadata(template, template, func(_ section, values map[string]string) { maps.DeleteFunc(values, swaysPlan) })
	}
	dropAllocated(kind, want)
	restrain(kind, want)
	if kind == model.PersistentVolume {
		l.reserve(want)
	}
	if !l.same {
		l.redirect(kind, source.GetNamespace(), want)
	}
	return want
}

// stamp ties a translation to its cluster and its source.
func (l *layout) stamp(want, source *object, sourceID string) (digest string) {
	editMetadata(want, want, func(s section, values map[string]string) {
		if s == labels {
			values[v1alpha1.CopyLabel] = l.copyID
			return
		}
		values[v1alpha1.SourceNameAnnotation], values[v1alpha1.SourceUIDAnnotation] = source.GetName(), string(source.GetUID())
		values[sourceClusterAnnotation] = sourceID
		if source.GetNamespace() != "" {
			values[sourceNamespaceAnnotation] = source.GetNamespace()
		}
	})
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(want.Object) // it was decoded from JSON
	digest = hex.EncodeToString(hash.Sum(nil)[:16])
	annotate(want, digestAnnotation, digest)
	return digest
}

// bodyOf returns the fields that an object's author sets, without copying them.
func bodyOf(o *object) map[string]any {
	body := maps.Clone(o.Object)
	for _, key := range envelope {
		delete(body, key)
	}
	return body
}

var envelope = []string{"apiVersion", "kind", "metadata", "status"}

// section is labels or annotations.
type section string

const (
	labels      section = "labels"
	annotations section = "annotations"
)

var sections = []section{labels, annotations}

// of returns a map that is the caller's own.
func (s section) of(o *object) map[string]string {
	values, _, _ := unstructured.NestedStringMap(o.Object, "metadata", string(s))
	if values == nil {
		return map[string]string{}
	}
	return values
}

func (s section) set(o *object, values map[string]string) {
	if len(values) == 0 {
		values = nil
	}
	if s == labels {
		o.SetLabels(values)
	} else {
		o.SetAnnotations(values)
	}
}

func (s section) mark(key, value string) model.Mark {
	if s == labels {
		return model.Label(key, value)
	}
	return model.Annotation(key, value)
}

// editMetadata gives o the labels and annotations of from, as edit leaves them.
func editMetadata(o, from *object, edit func(section, map[string]string)) {
	for _, s := range sections {
		values := s.of(from)
		edit(s, values)
		s.set(o, values)
	}
}

func annotate(o *object, key, value string) {
	values := annotations.of(o)
	values[key] = value
	o.SetAnnotations(values)
}

// under tells whether a key's prefix is a domain, or lies below it.
func under(key, domain string) bool {
	prefix, _, prefixed := strings.Cut(key, "/")
	return prefixed && (prefix == domain || strings.HasSuffix(prefix, "."+domain))
}

// localDomains and localKeys are the labels and annotations that only make sense
// in the source cluster: what its controllers noted, and what ties an object to a
// tool there that would, on the target, take the copy for its own.
var (
	localDomains = []string{
		"vcluster.loft.sh", "clusterctl.cluster.x-k8s.io", "meta.helm.sh", "toolkit.fluxcd.io", "kapp.k14s.io",
		"applyset.kubernetes.io", "deployment.kubernetes.io", "pv.kubernetes.io", "volume.kubernetes.io", "pod-security.kubernetes.io",
	}
	localKeys = []string{
		corev1.LastAppliedConfigAnnotation, corev1.LabelMetadataName, corev1.MirrorPodAnnotationKey, "argocd.argoproj.io/tracking-id",
		"volume.beta.kubernetes.io/storage-provisioner", "deprecated.daemonset.template.generation", bootstrapLabel,
	}
)

// bootstrapLabel is on the roles and bindings that Kubernetes itself keeps.
const bootstrapLabel = "kubernetes.io/bootstrapping"

func staysBehind(key, value string) bool {
	return swaysPlan(key, value) || slices.Contains(localKeys, key) || slices.ContainsFunc(localDomains, func(domain string) bool { return under(key, domain) })
}

// swaysPlan tells whether inventoryd itself acts on a label or annotation.
func swaysPlan(key, value string) bool {
	return model.IsKeepMarker(key, value) || under(key, v1alpha1.Group) || (key == v1alpha1.NameLabel && value == v1alpha1.AppName)
}

// templates returns the parts of a workload whose labels and annotations go to
// what Kubernetes makes from it. A change to one is a change to o.
func templates(kind model.GroupKind, o *object) (found []*object) {
	if !slices.Contains(model.Workloads, kind) {
		return nil
	}
	for _, path := range []string{"spec.template", "spec.jobTemplate", "spec.jobTemplate.spec.template", "spec.volumeClaimTemplates"} {
		graph.Visit(o.Object, path+".metadata", func(template map[string]any, _ string) { found = append(found, &object{Object: template}) })
	}
	return found
}

// disown takes from a translation the labels and annotations by which it would
// pass for something else, such as another cluster's object.
func disown(kind *model.Kind, want *object, claimed func(*model.Meta) bool) {
	strip := func(kind *model.Kind, o *object) {
		m := &model.Meta{Kind: kind, Namespace: want.GetNamespace(), Name: want.GetName()}
		if claimed(m) {
			return // by its name or place, which no label changes
		}
		editMetadata(o, o, func(s section, values map[string]string) {
			for _, key := range slices.Sorted(maps.Keys(values)) {
				m.Fields = append(m.Fields, model.Field{Mark: s.mark(key, values[key])})
				if claimed(m) {
					m.Fields = m.Fields[:len(m.Fields)-1]
					delete(values, key)
				}
			}
		})
	}
	strip(kind, want)
	for _, template := range templates(kind.GroupKind, want) {
		strip(&model.Kind{GroupKind: model.Pod, Resource: "pods", Namespaced: true}, template)
	}
}

// isCopy tells whether an object is a syncer's copy, or was made from one. Copying
// it could go on for ever: the source may be the target, or import from it.
func isCopy(o *object) bool {
	labelled, digested := o.GetLabels()[v1alpha1.CopyLabel] != "", o.GetAnnotations()[digestAnnotation] != ""
	// Kubernetes passes a copy's labels on to its Endpoints, and its annotations to its ReplicaSets.
	marked := labelled || digested
	return (labelled && digested) || slices.ContainsFunc(o.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == v1alpha1.SyncManager || e.Manager == v1alpha1.AdoptManager || (marked && slices.Contains(preset.Controllers, e.Manager) && e.Subresource == "")
	})
}
