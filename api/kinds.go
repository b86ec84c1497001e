package api

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"inventoryd.dev/inventoryd/model"
)

// shortNames are those of Kubernetes' own kinds. They are needed after a target has gone too.
var shortNames = map[string]string{
	"CertificateSigningRequest": "csr", "ConfigMap": "cm", "CronJob": "cj", "CustomResourceDefinition": "crd crds", "DaemonSet": "ds",
	"Deployment": "deploy", "Endpoints": "ep", "HorizontalPodAutoscaler": "hpa", "IPAddress": "ip", "Ingress": "ing", "LimitRange": "limits",
	"Namespace": "ns", "NetworkPolicy": "netpol", "Node": "no", "PersistentVolume": "pv", "PersistentVolumeClaim": "pvc", "Pod": "po",
	"PodDisruptionBudget": "pdb", "PriorityClass": "pc", "ReplicaSet": "rs", "ReplicationController": "rc", "ResourceQuota": "quota",
	"Service": "svc", "ServiceAccount": "sa", "StatefulSet": "sts", "StorageClass": "sc", "VolumeAttributesClass": "vac",
}

// builtinKinds holds Kubernetes' own kinds under each of their names, in lower case.
var builtinKinds = sync.OnceValue(func() map[string][]model.GroupKind {
	kinds := map[string][]model.GroupKind{}
	add := func(gk model.GroupKind) {
		plural, singular := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Kind: gk.Kind})
		for _, name := range append(strings.Fields(shortNames[gk.Kind]), plural.Resource, singular.Resource) {
			if !slices.Contains(kinds[name], gk) {
				kinds[name] = append(kinds[name], gk)
			}
		}
	}
	add(model.CRD)
	add(model.APIService)
	for gvk := range scheme.Scheme.AllKnownTypes() {
		// Only what can be listed is a resource, and no supported server has the group extensions.
		if gvk.Group != "extensions" && scheme.Scheme.Recognizes(gvk.GroupVersion().WithKind(gvk.Kind+"List")) {
			add(model.GroupKind{Group: gvk.Group, Kind: gvk.Kind})
		}
	}
	return kinds
})

// catalogWait bounds the wait for targets whose kinds are not known yet.
const catalogWait = 2 * time.Second

// resolveKind turns the query's kind, as a user would give it to kubectl, into
// a filter, and returns the kinds that it may stand for. As there, Kubernetes'
// own come first. A word that no target knows is taken for a kind's name: its
// CRD may have gone.
func (c *call) resolveKind(clusters ...model.Key) []model.GroupKind {
	q := &c.query
	if q.Kind == "" {
		return nil
	}
	word, group, qualified := strings.Cut(strings.ToLower(q.Kind), ".")
	if qualified && q.Group != nil && *q.Group != group {
		return nil // no kind has a dot, so the two filters match nothing
	} else if qualified {
		q.Kind, q.Group = word, &group
	}
	var found []model.GroupKind
	consider := func(gk model.GroupKind) {
		if (q.Group == nil || *q.Group == gk.Group) && !slices.Contains(found, gk) {
			found = append(found, gk)
		}
	}
	for _, gk := range builtinKinds()[word] {
		consider(gk)
	}
	builtin := len(found) > 0
	ctx, cancel := context.WithTimeout(c.r.Context(), catalogWait)
	defer cancel()
	for _, key := range clusters {
		s := c.controller.Situation(key)
		if builtin || s == nil || s.Tracker == nil {
			continue
		}
		if catalog, err := s.Tracker.Catalog(ctx, 24*time.Hour); err == nil {
			for gk, served := range catalog.Kinds {
				if strings.EqualFold(word, gk.Kind) || word == served.Resource || slices.Contains(served.ShortNames, word) {
					consider(gk)
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b model.GroupKind) int { return strings.Compare(a.String(), b.String()) })
	if len(found) > 0 {
		q.Kind = found[0].Kind
	}
	// `svc` means the core group's Service alone, while `service` is any group's.
	if len(found) == 1 && !strings.EqualFold(word, q.Kind) {
		q.Group = &found[0].Group
	}
	return found
}
