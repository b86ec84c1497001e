package graph

import (
	"bytes"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/preset"
)

// FieldWriters returns the writers that own a label or an annotation.
type FieldWriters interface {
	OfLabel(key string) model.WriterSet
	OfAnnotation(key string) model.WriterSet
}

// ReadsBody tells whether the graph needs more than the metadata of a kind's objects as they change.
func ReadsBody(kind model.GroupKind) bool {
	return kind == model.PersistentVolume || kind == model.StatefulSet || (kind.Kind != "" && preset.DeployerOf(kind) != nil)
}

// Describe adds to m what its edges rest on. Of a kind for which ReadsBody is
// true, o has to be the whole object.
func Describe(m *model.Meta, o metav1.Object, writers FieldWriters) {
	labels, annotations := o.GetLabels(), o.GetAnnotations()
	for i := range preset.Deployers {
		readMarks(m, &preset.Deployers[i], labels, annotations, writers)
	}
	for _, issuer := range preset.Issuers {
		if name := annotations[issuer.Annotation]; name != "" && m.Is(issuer.Makes) {
			mention(m, issuer.From.Named(m.Namespace, name), "", writers.OfAnnotation(issuer.Annotation))
		}
	}
	m.Plain = m.Is(model.CRD) && !mayConvert(o.GetManagedFields())
	whole, ok := o.(*unstructured.Unstructured)
	if !ok {
		return
	}
	spec, _ := whole.Object["spec"].(map[string]any)
	if m.Is(model.StatefulSet) {
		for _, template := range items(spec, "volumeClaimTemplates") {
			m.ClaimTemplates = append(m.ClaimTemplates, text(template, "metadata", "name"))
		}
	} else if m.Is(model.PersistentVolume) {
		readVolume(m, spec, annotations)
	} else if deployer := preset.DeployerOf(m.Kind.GroupKind); deployer != nil {
		status, _ := whole.Object["status"].(map[string]any)
		m.Pruner = readPruner(m, &deployer.Object, spec, status)
	}
}

// longestName bounds what is kept of an annotation, which may hold anything.
const longestName = 320

func mention(m *model.Meta, target model.Ref, deployer string, writers model.WriterSet) {
	target.Namespace, target.Name = target.Namespace[:min(len(target.Namespace), longestName)], target.Name[:min(len(target.Name), longestName)]
	m.Mentions = append(m.Mentions, model.Mention{Target: unique.Make(target), Deployer: deployer, Writers: writers})
}

func readMarks(m *model.Meta, deployer *preset.Deployer, labels, annotations map[string]string, writers FieldWriters) {
	for _, mark := range deployer.Marks {
		section, key, writersOf := labels, mark.Label, FieldWriters.OfLabel
		if key == "" {
			section, key, writersOf = annotations, mark.Annotation, FieldWriters.OfAnnotation
		}
		name := section[key]
		if name == "" {
			continue
		}
		if mark.End != "" {
			name, _, _ = strings.Cut(name, mark.End)
		}
		set := writersOf(writers, key)
		byDeployer := func(w model.Writer) bool { return match.Name(deployer.Managers, w.Manager) }
		if !mark.Common || slices.ContainsFunc(m.WritersIn(set), byDeployer) {
			mention(m, deployer.Object.Kind.Named(section[mark.Namespace], name), deployer.Name, set)
		}
	}
}

func readVolume(m *model.Meta, spec map[string]any, annotations map[string]string) {
	ref, _ := spec["claimRef"].(map[string]any)
	claim := model.PersistentVolumeClaim.Named(text(ref, "namespace"), text(ref, "name"))
	claim.UID = text(ref, "uid")
	if claim.UID != "" {
		mention(m, claim, "", 0)
	}
	m.Reclaimed = text(spec, "persistentVolumeReclaimPolicy") == string(corev1.PersistentVolumeReclaimDelete)
	m.Provisioned = annotations["pv.kubernetes.io/provisioned-by"] != ""
}

func readPruner(m *model.Meta, kind *preset.DeployerObject, spec, status preset.Fields) *model.Pruner {
	finalized := slices.ContainsFunc(m.Finalizers, func(f string) bool { return match.Name([]string{kind.Finalizer}, f) })
	p := &model.Pruner{Prunes: finalized && (kind.Idle == nil || !kind.Idle(spec)), Remote: kind.Remote(spec)}
	if kind.Aliases != nil {
		for _, alias := range kind.Aliases(m.Namespace, m.Name, status) {
			p.Aliases = append(p.Aliases, kind.Kind.Named("", alias))
		}
	}
	return p
}

// mayConvert spares reading the bodies of most CRDs, which are large.
func mayConvert(entries []metav1.ManagedFieldsEntry) bool {
	owned := func(field string) bool {
		return slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
			return e.FieldsV1 != nil && bytes.Contains(e.FieldsV1.GetRawBytes(), []byte(field))
		})
	}
	return owned(`"f:webhook"`) || !owned(`"f:versions"`)
}
