package scan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unique"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Together these bound how much raw metadata is in memory at once.
const (
	pageSize    = 1000
	listsAtOnce = 6
)

// list hands each page of a kind's metadata to a function.
func list(ctx context.Context, conn *kube.Conn, kind *model.Kind, selector string, take func([]metav1.PartialObjectMetadata)) error {
	options := metav1.ListOptions{Limit: pageSize, LabelSelector: selector}
	_, err := kube.EachPage(ctx, options, conn.Metadata.Resource(kube.GVR(kind)).List, func(page *metav1.PartialObjectMetadataList) error {
		take(page.Items)
		return nil
	})
	if err != nil {
		return fmt.Errorf("list %s: %w", kind.Plural(), err)
	}
	return nil
}

// listAll reads one page while the next is on its way.
func (s *scanner) listAll(ctx context.Context) {
	type page struct {
		kind  *model.Kind
		items []metav1.PartialObjectMetadata
		err   error
	}
	pages := make(chan page, 1)
	go func() {
		defer close(pages)
		var lists errgroup.Group
		lists.SetLimit(listsAtOnce)
		for _, kind := range s.kinds() {
			lists.Go(func() error {
				err := list(ctx, s.Conn, kind, "", func(items []metav1.PartialObjectMetadata) { pages <- page{kind: kind, items: items} })
				pages <- page{kind: kind, err: err}
				return nil
			})
		}
		_ = lists.Wait() // each error has gone with its kind
	}()
	for p := range pages {
		if p.err != nil {
			s.faults[p.kind.GroupKind] = p.err
		}
		for i := range p.items {
			item := &p.items[i]
			s.see(string(item.UID), cluesIn(p.kind.GroupKind, item), func() *model.Meta { return observe.MetaOf(p.kind, item) })
		}
	}
}

// kinds puts those of the anchors first. Nothing need be kept of an object
// whose cluster is known to be alive by the time it is seen.
func (s *scanner) kinds() (kinds []*model.Kind) {
	taken := map[model.GroupKind]bool{}
	add := func(gk model.GroupKind) {
		if kind := s.catalog.Kind(gk); kind != nil && !taken[gk] {
			kinds, taken[gk] = append(kinds, kind), true
		}
	}
	for _, system := range s.systems {
		if system.blind == "" {
			for _, gk := range system.census.Kinds() {
				add(gk)
			}
		}
	}
	for gk, served := range s.catalog.Kinds {
		if served.Deletable && !observe.Unwatched(gk) {
			add(gk)
		}
	}
	return kinds
}

// suspect is an object and the attributions of its markers.
type suspect struct {
	*model.Meta
	attributions []*attribution
}

// clue is what one object shows of one system.
type clue struct {
	// system is its place in preset.All.
	system int
	signs  preset.Signs
	// attribution is zero unless the object carries the system's marker. A fleet's objects share few.
	attribution unique.Handle[preset.Attribution]
}

var presets = preset.All()

func cluesIn(kind model.GroupKind, item metav1.Object) (clues []clue) {
	o := preset.ObjectOf(kind, item)
	for i, p := range presets {
		c := clue{system: i, signs: p.Signs(o)}
		attribution, marked := p.Attribution(o)
		if marked {
			c.attribution = unique.Make(attribution)
		}
		if marked || !c.signs.Empty() {
			clues = append(clues, c)
		}
	}
	return clues
}

// see calls meta only if the object may have been left behind.
func (s *scanner) see(uid string, clues []clue, meta func() *model.Meta) {
	s.listed++
	var attributions []*attribution
	for _, c := range clues {
		system := s.systems[c.system]
		system.census.AddSigns(c.signs)
		if c.attribution != (unique.Handle[preset.Attribution]{}) {
			attributions = append(attributions, system.attributionFor(c.attribution.Value()))
		}
	}
	if len(attributions) == 0 {
		return
	}
	if i := slices.IndexFunc(attributions, (*attribution).alive); i >= 0 {
		s.standing[uid] = attributions[i]
	} else if !slices.ContainsFunc(attributions, func(c *attribution) bool { return c.system.blind == "" }) {
		s.standing[uid] = attributions[0]
	} else {
		m := meta()
		s.suspects = append(s.suspects, suspect{m, attributions})
		for _, c := range attributions {
			c.newest = max(c.newest, m.Created)
		}
	}
}

func (s *scanner) warnings() (warnings []string) {
	var denied []string
	for gk, err := range s.faults {
		if kube.Denied(err) {
			denied = append(denied, s.catalog.Kind(gk).Plural())
		} else {
			warnings = append(warnings, err.Error())
		}
	}
	for err := range maps.Values(s.catalog.Broken) {
		warnings = append(warnings, err.Error())
	}
	slices.Sort(warnings)
	slices.Sort(denied)
	if len(denied) > 0 {
		warnings = append(warnings, "this identity may not list "+strings.Join(denied, ", "))
	}
	return warnings
}
