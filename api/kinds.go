package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"inventoryd.dev/inventoryd/api/wire"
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
// a filter, and returns the kinds that it may stand for. A word that no target
// knows is compared with the recorded kinds and plurals: its CRD may have gone.
// Later pages take the outcome from their cursor, and return no kinds.
func (c *call) resolveKind(clusters ...model.Key) (found []model.GroupKind, _ error) {
	q := &c.query
	asked := q.Kind
	if asked == "" {
		return nil, nil
	}
	word, group, qualified := strings.Cut(cmp.Or(q.from.kind, strings.ToLower(asked)), ".")
	switch {
	case word == "":
		return nil, badRequest("bad kind %.80q: nothing comes before the group", asked)
	case qualified && q.Group != nil && *q.Group != group:
		return nil, badRequest("bad kind %.80q: it is not of the group %.80q", asked, *q.Group)
	case qualified:
		q.Group = &group
	}
	q.Kind, q.resolved = word, q.from.kind
	if q.token != "" {
		q.OrPlural = q.resolved == ""
		return nil, nil
	}
	found, anyGroup := c.kindsCalled(word, clusters)
	if len(found) == 0 {
		q.OrPlural, q.unknownKind = true, asked
		return nil, nil
	}
	for _, gk := range found {
		if gk.Kind != found[0].Kind {
			return nil, ambiguous(asked, found[0], gk)
		}
	}
	q.Kind, q.resolved = found[0].Kind, found[0].Kind
	if len(found) == 1 && !anyGroup {
		q.Group, q.resolved = &found[0].Group, q.Kind+"."+found[0].Group
	}
	return found, nil
}

// kindsCalled looks a word up. As in kubectl, Kubernetes' own kinds come first. A
// kind's name, or a custom kind's plural, holds in any group, even one that has gone.
func (c *call) kindsCalled(word string, clusters []model.Key) (found []model.GroupKind, anyGroup bool) {
	consider := func(gk model.GroupKind, plural bool) {
		if group := c.query.Group; (group == nil || *group == gk.Group) && !slices.Contains(found, gk) {
			found, anyGroup = append(found, gk), anyGroup || plural || strings.EqualFold(word, gk.Kind)
		}
	}
	for _, gk := range builtinKinds()[word] {
		consider(gk, false)
	}
	builtin := len(found) > 0
	ctx, cancel := context.WithTimeout(c.r.Context(), catalogWait)
	defer cancel()
	for _, key := range clusters {
		s := c.controller.Snapshot(key)
		if builtin || s == nil || s.Tracker == nil {
			continue
		}
		if catalog, err := s.Tracker.Catalog(ctx, 24*time.Hour); err == nil {
			for gk, served := range catalog.Kinds {
				if strings.EqualFold(word, gk.Kind) || word == served.Resource || slices.Contains(served.Aliases, word) {
					consider(gk, word == served.Resource)
				}
			}
		}
	}
	slices.SortFunc(found, func(a, b model.GroupKind) int { return strings.Compare(a.String(), b.String()) })
	return found, anyGroup
}

// resolveOneKind is resolveKind for a call that changes something, where a word may not stand for two kinds.
func (c *call) resolveOneKind() error {
	asked := c.query.Kind
	found, err := c.resolveKind(c.key)
	if len(found) > 1 {
		return ambiguous(asked, found[0], found[1])
	} else if len(found) == 1 {
		c.query.Group = &found[0].Group
	}
	return err
}

func ambiguous(word string, a, b model.GroupKind) error {
	return badRequest("the kind %.80q may be %s or %s, so give its group", word, a, b)
}

// warning keeps an empty list of a mistyped kind from passing for an answer. The list may have another warning already.
func (q *query) warning(items int, other string) string {
	if q.unknownKind == "" || items > 0 {
		return other
	}
	return strings.TrimSuffix(fmt.Sprintf("no kind that is served is called %.80q: check the spelling, and give a kind that has gone by its name or plural; %s",
		q.unknownKind, other), "; ")
}

// warnOfKind gives a list that warning, and says the same to a program.
func warnOfKind[T any](q *query, list *wire.List[T]) {
	list.Warning, list.UnknownKind = q.warning(len(list.Items), list.Warning), q.unknownKind != "" && len(list.Items) == 0
}
