package plan

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// thing is an object of a small model of Kubernetes.
type thing struct {
	*model.Meta
	// origin is empty for a foreign object.
	origin model.Origin
	// parent is its first owner or, if byName, what it was made from.
	parent           *thing
	byName           bool
	released, marked bool
	owners           []*thing
	needs            *thing
	// source is a token's account, a volume's claim, or the deployer whose mark it has.
	source *thing
	// finalized is true if only the universe's operator can let it go.
	finalized bool
	gone      bool
}

type universe struct {
	things   []*thing
	operator *thing
	policy   Policy
}

func (u *universe) String() string {
	var lines []string
	name := func(things ...*thing) (names []string) {
		for _, th := range things {
			if th != nil {
				names = append(names, th.Name)
			}
		}
		return names
	}
	for _, th := range u.things {
		lines = append(lines, fmt.Sprintf("%s %s parent=%s owners=%s needs=%s source=%s kept=%t finalized=%t reclaimed=%t gone=%t",
			th.Ref(), th.origin, name(th.parent), name(th.owners...), name(th.needs), name(th.source), th.released || th.marked, th.finalized, th.Reclaimed, th.gone))
	}
	return fmt.Sprintf("%+v\n%s", u.policy, strings.Join(lines, "\n"))
}

func pick[T any](rng *rand.Rand, from []T) T { return from[rng.IntN(len(from))] }

func (u *universe) where(test func(*thing) bool) []*thing {
	return slices.DeleteFunc(slices.Clone(u.things), func(th *thing) bool { return !test(th) })
}

func (u *universe) named(uid string) *thing {
	return u.things[slices.IndexFunc(u.things, func(th *thing) bool { return th.UID == uid })]
}

func (u *universe) add(rng *rand.Rand, kind model.GroupKind, namespace, name string) *thing {
	th := &thing{Meta: live(kind, namespace, name), marked: rng.IntN(20) == 0, released: rng.IntN(25) == 0}
	th.origin = []model.Origin{"", model.Adopted, model.Unproven, model.Created}[min(3, rng.IntN(18))]
	u.things = append(u.things, th)
	return th
}

var randomKinds = []model.GroupKind{
	model.ConfigMap, deployment, model.Pod, widget, widget, kustomization, model.PriorityClass,
	model.PersistentVolumeClaim, model.PersistentVolume, model.ServiceAccount, model.Secret, model.Service,
}

func randomUniverse(rng *rand.Rand) *universe {
	u := &universe{policy: Policy{DeleteVolumes: rng.IntN(2) == 0, DeleteCRDs: rng.IntN(2) == 0}}
	u.add(rng, model.CRD, "", widgets)
	for i := range 3 {
		u.add(rng, model.Namespace, "", fmt.Sprint("ns", i))
	}
	for i := range 2 + rng.IntN(16) {
		kind, namespace := pick(rng, randomKinds), fmt.Sprint("ns", rng.IntN(3))
		if kind == model.PriorityClass || kind == model.PersistentVolume {
			namespace = ""
		}
		earlier := u.things
		u.link(rng, u.add(rng, kind, namespace, fmt.Sprint("o", i)), earlier)
	}
	// Owners may form cycles.
	if a, b := u.things[4], u.things[len(u.things)-1]; rng.IntN(4) == 0 && a != b && !slices.Contains(a.owners, b) {
		a.owners = append(a.owners, b)
	}
	// Nothing that must be deleted to be let go can come before its own operator, so no controller deletes that.
	owners := u.where(func(th *thing) bool {
		return !slices.ContainsFunc(u.things, func(p *thing) bool { return !p.Kind.IsContainer() && p.takes(th) })
	})
	u.operator = u.add(rng, deployment, "ns0", "operator")
	u.operator.owners = []*thing{pick(rng, owners)}
	return u
}

func (u *universe) link(rng *rand.Rand, th *thing, earlier []*thing) {
	for range rng.IntN(3) {
		if owner := pick(rng, earlier); !slices.Contains(th.owners, owner) {
			th.owners = append(th.owners, owner)
		}
	}
	if len(th.owners) > 0 && th.owners[0].origin != "" && rng.IntN(2) == 0 {
		th.origin, th.parent = model.Derived, th.owners[0]
	}
	if need := pick(rng, earlier); graph.References[th.Kind.GroupKind] != nil && !need.Kind.IsContainer() {
		th.needs = need
	}
	sourceKind := map[model.GroupKind]model.GroupKind{model.Secret: model.ServiceAccount, model.PersistentVolume: model.PersistentVolumeClaim}[th.Kind.GroupKind]
	sources := slices.DeleteFunc(slices.Clone(earlier), func(s *thing) bool { return !s.Is(cmp.Or(sourceKind, kustomization)) })
	if len(sources) > 0 && rng.IntN(2) == 0 {
		th.source, th.Reclaimed = pick(rng, sources), th.Is(model.PersistentVolume) && rng.IntN(2) == 0
		mention(th.Meta, th.source.Meta)
		if th.parent == nil && th.source.origin != "" && rng.IntN(2) == 0 {
			th.origin, th.parent, th.byName = model.Derived, th.source, true
		}
	}
	switch {
	case th.Is(kustomization):
		pruning(&Object{Live: th.Meta})
	case (th.Is(widget) || th.Is(model.Service) || th.Is(deployment)) && rng.IntN(3) == 0:
		th.finalized, th.Finalizers = true, []string{"example.com/cleanup"}
	}
}

func (th *thing) contains(other *thing) bool {
	return (th.Is(model.Namespace) && other.Namespace == th.Name) || (th.Is(model.CRD) && other.Is(widget))
}

// reaches tells whether a chain of some steps leads from a thing up to one that passes a test.
func reaches(from *thing, up func(*thing) []*thing, test func(*thing) bool) bool {
	chain := []*thing{from}
	for i := 0; i < len(chain); i++ {
		if test(chain[i]) {
			return true
		}
		for _, next := range up(chain[i]) {
			if next != nil && !slices.Contains(chain, next) {
				chain = append(chain, next)
			}
		}
	}
	return false
}

// deletes tells whether deleting a thing has a controller delete another, even with Orphan.
func (th *thing) deletes(other *thing) bool {
	below := func() bool {
		isThis := func(o *thing) bool { return o == th }
		linked := func(o *thing) []*thing {
			return slices.DeleteFunc(append([]*thing{o.source}, o.owners...), func(up *thing) bool { return up == nil || up.gone })
		}
		// An operator knows what it made, even once what lay between has gone.
		return reaches(other, linked, func(o *thing) bool {
			return o == th || (o.Kind.IsVolume() && reaches(o, func(o *thing) []*thing { return []*thing{o.parent} }, isThis))
		})
	}
	return (other.source == th && (th.Is(kustomization) || other.Is(model.Secret) || other.Reclaimed)) ||
		(th.Is(widget) && th.finalized && other.Kind.IsVolume() && below())
}

// takes adds what may go along with that.
func (th *thing) takes(other *thing) bool {
	return th.contains(other) || reaches(other, func(o *thing) []*thing { return o.owners }, th.deletes)
}

// mustStay says what the promises protect, and what takes that along, by brute force and without the planner's terms.
func (u *universe) mustStay(takes func(th, other *thing) bool) map[*thing]bool {
	stay := map[*thing]bool{}
	for changed := true; changed; {
		changed = false
		for _, th := range u.things {
			protected := (th.origin != model.Created && th.origin != model.Derived) || th.released || th.marked ||
				(th.Kind.IsVolume() && !u.policy.DeleteVolumes) || (th.Is(model.CRD) && !u.policy.DeleteCRDs)
			for other := range stay {
				protected = protected || takes(th, other) || other.needs == th ||
					(th.origin == model.Derived && (th.parent == other || slices.Contains(th.owners, other)))
			}
			if protected && !stay[th] && !th.gone {
				stay[th], changed = true, true
			}
		}
	}
	return stay
}

func (u *universe) plan() []Verdict {
	in := Input{Policy: u.policy, Ancestors: map[string]*model.Record{}}
	var objects []*Object
	for _, th := range u.things {
		th.Owners = nil
		for _, owner := range th.owners {
			th.Owners = append(th.Owners, model.Owner{UID: owner.UID})
		}
		o := &Object{Live: th.Meta, Content: Content{Complete: true}}
		if th.needs != nil {
			o.needing(&Object{Live: th.needs.Meta})
		}
		if th.marked {
			o.KeepMarker = model.KeepKey
		}
		if th.origin != "" {
			o.Record = th.record()
		}
		switch {
		case !th.gone:
			objects = append(objects, o)
		case o.Record != nil:
			in.Ancestors[th.UID] = o.Record
		}
	}
	defer clear(bodies)
	return ordered(in, objects...)
}

func (th *thing) record() *model.Record {
	r := &model.Record{Ref: th.Ref(), State: model.Live, Disowned: th.released, Facts: model.Facts{Origin: th.origin, ByName: th.byName}}
	if th.parent != nil {
		r.Parent = th.parent.UID
	}
	if th.released {
		r.State = model.Released
	}
	return r
}

// remove deletes as Kubernetes and its neighbours do, with every cascade at its fastest.
func (u *universe) remove(th *thing, orphan bool) {
	if th.gone {
		return
	}
	taken := u.where(func(other *thing) bool { return th.contains(other) || th.deletes(other) })
	th.gone = true
	for _, other := range u.things {
		if orphan {
			other.owners = slices.DeleteFunc(other.owners, func(o *thing) bool { return o == th })
		}
	}
	for _, other := range u.things {
		ownerless := len(other.owners) > 0 && !slices.ContainsFunc(other.owners, func(o *thing) bool { return !o.gone })
		if ownerless || slices.Contains(taken, other) {
			u.remove(other, false)
		}
	}
}

func TestNothingProtectedGoesAndEverythingElseDoes(t *testing.T) {
	exercised := map[string]int{}
	for seed := range uint64(6000) {
		rng := rand.New(rand.NewPCG(seed, 1))
		u := randomUniverse(rng)
		protected := u.mustStay((*thing).contains)
		for pass := 0; ; pass++ {
			require.Less(t, pass, 100, "seed %d: the removal does not end", seed)
			verdicts := u.plan()
			deletes := Deletes(verdicts)
			if len(deletes) == 0 {
				for _, v := range verdicts {
					require.NotEmpty(t, v.Reason, "seed %d: %s", seed, v.Ref)
					exercised[string(v.Reason)]++
				}
				break
			}
			wave := slices.DeleteFunc(slices.Clone(deletes), func(v Verdict) bool { return v.Wave != deletes[0].Wave })
			rng.Shuffle(len(wave), func(i, j int) { wave[i], wave[j] = wave[j], wave[i] })
			// A kill may end a wave anywhere.
			for _, v := range wave[:1+rng.IntN(len(wave))] {
				th, running := u.named(v.UID), !u.operator.gone
				exercised[fmt.Sprint("orphan ", v.Orphan)]++
				exercised[fmt.Sprint("finalized ", th.finalized)]++
				u.remove(th, v.Orphan)
				stranded := func(v Verdict) bool { return u.named(v.UID).finalized && !u.named(v.UID).gone }
				require.False(t, running && u.operator.gone && slices.ContainsFunc(deletes, stranded), "seed %d: a finalizer has lost its operator in %s", seed, u)
			}
		}
		// Orphaning may have cut the chain by which one thing took another along, so that is judged at the end.
		mayStay := u.mustStay((*thing).takes)
		for _, th := range u.things {
			require.False(t, th.gone && protected[th], "seed %d: %s was to stay in %s", seed, th.Ref(), u)
			require.True(t, th.gone || mayStay[th], "seed %d: %s was to go in %s", seed, th.Ref(), u)
		}
	}
	for _, what := range []string{"orphan true", "orphan false", "finalized true", "takes-along", "in-use", "shared-namespace", "crd"} {
		require.Greater(t, exercised[what], 300, "the model has to exercise %s", what)
	}
}

func BenchmarkPlan20000(b *testing.B) {
	var objects []*Object
	for range 20_000 {
		objects = append(objects, configMap(fmt.Sprint("o", rand.Int())))
	}
	for b.Loop() {
		ordered(Input{}, objects...)
	}
}
