package observe

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

// reading is one request for the bodies of some objects of one kind. It is always
// a list, since that is the right that an identity is sure to have.
type reading struct {
	namespace string
	options   metav1.ListOptions
	objects   []*model.Meta
}

// What a list costs a server, in items that it sends.
const (
	requestCost = 10
	// passedPerItem is how many objects a selector passes over for the cost of one.
	passedPerItem = 50
	// readingPage bounds a page. Below it no limit is sent, with which an older server would go to etcd and not to its cache.
	readingPage = 1000
)

// newReading asks for the server's cache as of the newest of the objects. A consistent list could wait 100 ms
// for that cache, which is sure to reach an object's own version, but with an older etcd not a list's.
func newReading(objects []*model.Meta, selector string, listed int) reading {
	r := reading{namespace: commonNamespace(objects), objects: objects}
	r.options = metav1.ListOptions{LabelSelector: selector, ResourceVersion: objects[0].ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
	for _, m := range objects {
		if kube.Newer(m.ResourceVersion, r.options.ResourceVersion) {
			r.options.ResourceVersion = m.ResourceVersion
		}
	}
	if listed > readingPage {
		r.options.Limit = readingPage
	}
	return r
}

func readingOf(m *model.Meta) reading {
	r := newReading([]*model.Meta{m}, "", 1)
	r.options.FieldSelector = kube.NameSelector(m.Name)
	return r
}

// commonNamespace returns "" if the objects are in several.
func commonNamespace(objects []*model.Meta) string {
	for _, m := range objects {
		if m.Namespace != objects[0].Namespace {
			return ""
		}
	}
	return objects[0].Namespace
}

// planReadings returns the cheapest lists that have some objects of one feed between them: one for all,
// or one for each marker or namespace, or one for each object. markers holds, by UID, a rule whose labels an object has.
func planReadings(view View, objects []*model.Meta, markers map[string]*match.Rule) []reading {
	type group struct {
		marker    *match.Rule
		namespace string
	}
	groups := map[group][]*model.Meta{}
	for _, m := range objects {
		g := group{marker: markers[m.UID]}
		if g.marker == nil {
			g.namespace = m.Namespace
		}
		groups[g] = append(groups[g], m)
	}
	kind := objects[0].Kind.GroupKind
	all := view.Count(kind, commonNamespace(objects))
	var readings []reading
	cost := 0
	for g, members := range groups {
		if cost >= requestCost+all {
			break
		}
		some, costs := planGroup(view, members, g.marker)
		readings, cost = append(readings, some...), cost+costs
	}
	if cost >= requestCost+all && len(objects) > 1 {
		return []reading{newReading(objects, "", all)}
	}
	return readings
}

func planGroup(view View, objects []*model.Meta, marker *match.Rule) (readings []reading, cost int) {
	kind, namespace := objects[0].Kind.GroupKind, commonNamespace(objects)
	passed := view.Count(kind, namespace)
	listed, selector, oneByOne := passed, "", len(objects)*(requestCost+1)
	cost = requestCost + passed/passedPerItem
	if marker != nil && cost < oneByOne {
		marks := match.Labels(marker.Labels)
		listed, selector = 0, labels.Set(marker.Labels).String()
		for m := range view.OfKind(kind, namespace) {
			if match.HasAll(&m.Sight, marks) {
				listed++
			}
		}
	}
	if cost+listed < oneByOne {
		return []reading{newReading(objects, selector, listed)}, cost + listed
	}
	for _, m := range objects {
		readings = append(readings, readingOf(m))
	}
	return readings, oneByOne
}
