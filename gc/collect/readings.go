package collect

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
)

// reading is one list that has the bodies of some objects. It is always a list, since that is the right that an identity is sure to have.
type reading struct {
	kind      *model.Kind
	namespace string
	options   metav1.ListOptions
	// objects holds, by UID, those that are wanted.
	objects map[string]*model.Meta
}

// itemsPerRequest is about how many items of a list cost a server as much as one more request.
const itemsPerRequest = 10

// newReading asks for the server's cache as of the newest of the objects. A consistent list could wait 100 ms for that cache.
func newReading(namespace string, options metav1.ListOptions, objects []*model.Meta) reading {
	r := reading{kind: objects[0].Kind, namespace: namespace, options: options, objects: make(map[string]*model.Meta, len(objects))}
	r.options.ResourceVersion, r.options.ResourceVersionMatch = objects[0].ResourceVersion, metav1.ResourceVersionMatchNotOlderThan
	for _, m := range objects {
		r.objects[m.UID] = m
		if kube.Newer(m.ResourceVersion, r.options.ResourceVersion) {
			r.options.ResourceVersion = m.ResourceVersion
		}
	}
	return r
}

func readingOf(m *model.Meta) reading {
	return newReading(m.Namespace, metav1.ListOptions{FieldSelector: kube.NameSelector(m.Name)}, []*model.Meta{m})
}

// planReadings returns the cheapest lists that have all the objects between them.
func planReadings(session *observe.Session, rules *match.Rules, wanted map[string]*model.Meta) (readings []reading) {
	type group struct {
		kind model.GroupKind
		// marker is a rule whose labels they all have, or nil.
		marker    *match.Rule
		namespace string
	}
	marks := map[*match.Rule][]model.Mark{}
	for _, rule := range rules.All {
		marks[rule] = match.Labels(rule.Labels)
	}
	groups := map[group][]*model.Meta{}
	for _, m := range wanted {
		g := group{kind: m.Kind.GroupKind}
		for _, rule := range rules.All {
			if g.marker == nil && len(marks[rule]) > 0 && match.HasAll(&m.Sight, marks[rule]) {
				g.marker = rule
			}
		}
		if g.marker == nil || len(session.Namespaces) > 0 {
			g.namespace = m.Namespace
		}
		groups[g] = append(groups[g], m)
	}
	for g, objects := range groups {
		namespace, listed := commonNamespace(objects), 0
		session.Read(func(view observe.View) {
			for m := range view.OfKind(g.kind, namespace) {
				if match.HasAll(&m.Sight, marks[g.marker]) {
					listed++
				}
			}
		})
		if len(objects) == 1 || listed > itemsPerRequest*len(objects) {
			for _, m := range objects {
				readings = append(readings, readingOf(m))
			}
			continue
		}
		var options metav1.ListOptions
		if g.marker != nil {
			options.LabelSelector = labels.Set(g.marker.Labels).String()
		}
		// With a limit, an older server goes to etcd and not to its cache.
		if listed > readingPage {
			options.Limit = readingPage
		}
		readings = append(readings, newReading(namespace, options, objects))
	}
	return readings
}

const readingPage = 1000

// commonNamespace returns "" if the objects are in several.
func commonNamespace(objects []*model.Meta) string {
	for _, m := range objects {
		if m.Namespace != objects[0].Namespace {
			return ""
		}
	}
	return objects[0].Namespace
}
