package observe

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	requestCost = 20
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

// planReadings returns the cheapest lists that have some objects of one feed between them: one for all, or one for each
// set of marker labels or namespace, or one for each object. markers holds, by UID, a rule whose labels an object has.
func planReadings(view View, objects []*model.Meta, markers map[string]*match.Rule) []reading {
	// The clusters of one system have the same labels, with other values.
	type group struct{ labelKeys, namespace string }
	groups, groupOf := map[group][]*model.Meta{}, map[*match.Rule]group{}
	for _, m := range objects {
		g, marker := group{namespace: m.Namespace}, markers[m.UID]
		if marker != nil {
			if _, known := groupOf[marker]; !known {
				groupOf[marker] = group{labelKeys: strings.Join(slices.Sorted(maps.Keys(marker.Labels)), ",")}
			}
			g = groupOf[marker]
		}
		groups[g] = append(groups[g], m)
	}
	all := view.Count(objects[0].Kind.GroupKind, commonNamespace(objects))
	var readings []reading
	cost := 0
	for _, members := range groups {
		some, costs := planGroup(view, members, markers)
		readings, cost = append(readings, some...), cost+costs
		if cost >= requestCost+all && len(objects) > 1 {
			return []reading{newReading(objects, "", all)}
		}
	}
	return readings
}

func planGroup(view View, objects []*model.Meta, markers map[string]*match.Rule) (readings []reading, cost int) {
	kind, namespace := objects[0].Kind.GroupKind, commonNamespace(objects)
	passed := view.Count(kind, namespace)
	listed, selector, oneByOne := passed, "", len(objects)*(requestCost+1)
	cost = requestCost + passed/passedPerItem
	if markers[objects[0].UID] != nil && cost < oneByOne {
		choice := anyOf(objects, markers)
		listed, selector = 0, choice.String()
		for m := range view.OfKind(kind, namespace) {
			if choice.matches(m) {
				listed++
			}
		}
	}
	if cost+listed < oneByOne && len(selector) <= longestSelector {
		return []reading{newReading(objects, selector, listed)}, cost + listed
	}
	for _, m := range objects {
		readings = append(readings, readingOf(m))
	}
	return readings, oneByOne
}

// longestSelector keeps a URL within what proxies take.
const longestSelector = 4000

// labelChoice asks of each of some labels that it has any of some values.
type labelChoice struct {
	values map[string][]string
	marks  map[model.Mark]bool
}

func anyOf(objects []*model.Meta, markers map[string]*match.Rule) labelChoice {
	c := labelChoice{map[string][]string{}, map[model.Mark]bool{}}
	for _, m := range objects {
		for key, value := range markers[m.UID].Labels {
			if mark := model.Label(key, value); !c.marks[mark] {
				c.marks[mark], c.values[key] = true, append(c.values[key], value)
			}
		}
	}
	return c
}

func (c labelChoice) matches(m *model.Meta) bool {
	found := 0
	for _, field := range m.Fields {
		if c.marks[field.Mark] {
			found++
		}
	}
	return found == len(c.values)
}

// String is the selector. Its words are valid, since objects have them as labels.
func (c labelChoice) String() string {
	var terms []string
	for key, values := range c.values {
		terms = append(terms, key+" in ("+strings.Join(values, ",")+")")
	}
	return strings.Join(terms, ",")
}
