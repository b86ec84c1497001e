package plan

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/model"
)

// thing is an object of a small model of Kubernetes.
type thing struct {
	*model.Meta
	// origin is empty for a foreign object.
	origin   model.Origin
	parent   *thing
	released bool
	marked   bool
	owners   []*thing
	needs    []*thing
	gone     bool
}

type universe struct {
	things []*thing
	policy Policy
}

func randomUniverse(rng *rand.Rand) *universe {
	u := &universe{policy: Policy{DeleteVolumes: rng.IntN(2) == 0, DeleteCRDs: rng.IntN(2) == 0}}
	add := func(kind model.GroupKind, namespace, name string) *thing {
		th := &thing{Meta: live(kind, namespace, name), marked: rng.IntN(15) == 0, released: rng.IntN(20) == 0}
		th.origin = []model.Origin{"", model.Adopted, model.Unproven, model.Created}[min(3, rng.IntN(14))]
		u.things = append(u.things, th)
		return th
	}
	add(model.CRD, "", "crd")
	for i := range 4 {
		add(model.Namespace, "", fmt.Sprint("ns", i))
	}
	kinds := []model.GroupKind{model.ConfigMap, model.ConfigMap, deployment, model.Pod, widget, model.PersistentVolumeClaim, model.PriorityClass}
	for i := range 2 + rng.IntN(14) {
		kind, namespace := kinds[rng.IntN(len(kinds))], fmt.Sprint("ns", rng.IntN(4))
		if kind == model.PriorityClass {
			namespace = ""
		}
		earlier := u.things
		th := add(kind, namespace, fmt.Sprint("o", i))
		for range rng.IntN(3) {
			if owner := earlier[rng.IntN(len(earlier))]; !slices.Contains(th.owners, owner) {
				th.owners = append(th.owners, owner)
			}
		}
		if len(th.owners) > 0 && th.owners[0].origin != "" && rng.IntN(2) == 0 {
			th.origin, th.parent = model.Derived, th.owners[0]
		}
		if need := earlier[rng.IntN(len(earlier))]; isWorkload(th.Meta) && !need.Is(model.Namespace) && !need.Is(model.CRD) {
			th.needs = append(th.needs, need)
		}
	}
	// Owners may form cycles.
	if a, b := u.things[5], u.things[len(u.things)-1]; rng.IntN(4) == 0 && a != b && !slices.Contains(a.owners, b) {
		a.owners = append(a.owners, b)
	}
	return u
}

func (th *thing) contains(other *thing) bool {
	return (th.Is(model.Namespace) && other.Namespace == th.Name) || (th.Is(model.CRD) && other.Is(widget))
}

// mustStay says what the promises protect, by brute force and without the planner's terms.
func (u *universe) mustStay() map[*thing]bool {
	stay := map[*thing]bool{}
	for changed := true; changed; {
		changed = false
		for _, th := range u.things {
			protected := (th.origin != model.Created && th.origin != model.Derived) || th.released || th.marked ||
				(th.Is(model.PersistentVolumeClaim) && !u.policy.DeleteVolumes) || (th.Is(model.CRD) && !u.policy.DeleteCRDs)
			for other := range stay {
				protected = protected || th.contains(other) || slices.Contains(other.needs, th) ||
					(th.origin == model.Derived && slices.Contains(th.owners, other))
			}
			if protected && !stay[th] {
				stay[th], changed = true, true
			}
		}
	}
	return stay
}

func (u *universe) input() Input {
	in := Input{Policy: u.policy, Ancestors: map[string]*model.Record{}}
	for _, th := range u.things {
		th.Owners = nil
		for _, owner := range th.owners {
			th.Owners = append(th.Owners, model.Owner{UID: owner.UID})
		}
	}
	for _, th := range u.things {
		if user := (User{Meta: th.Meta}); !th.gone && len(th.needs) > 0 {
			user.Needs = append(user.Needs, th.needs[0].Ref().Named())
			in.Users = append(in.Users, user)
		}
		if th.origin == "" {
			continue
		}
		o := Object{Record: &model.Record{Ref: th.Ref(), State: model.Live, Disowned: th.released}, Live: th.Meta, Content: Content{Complete: true}}
		if o.Origin = th.origin; th.parent != nil {
			o.Parent = th.parent.UID
		}
		if th.released {
			o.State = model.Released
		}
		if th.marked {
			o.KeepMarker = model.KeepKey
		}
		if th.gone {
			in.Ancestors[th.UID] = o.Record
			continue
		}
		for _, other := range u.things {
			if !other.gone && slices.Contains(other.owners, th) {
				o.Dependents = append(o.Dependents, other.Meta)
			}
			if !other.gone && slices.Contains(th.owners, other) {
				o.Owners = append(o.Owners, other.Meta)
			}
			if !other.gone && th.contains(other) {
				o.Content.Objects = append(o.Content.Objects, other.Meta)
			}
		}
		in.Objects = append(in.Objects, o)
	}
	return in
}

// remove deletes as Kubernetes does, with the cascade at its fastest.
func (u *universe) remove(th *thing, orphan bool) {
	if th.gone {
		return
	}
	th.gone = true
	for _, other := range u.things {
		if orphan {
			other.owners = slices.DeleteFunc(other.owners, func(o *thing) bool { return o == th })
		}
	}
	for _, other := range u.things {
		ownerless := len(other.owners) > 0 && !slices.ContainsFunc(other.owners, func(o *thing) bool { return !o.gone })
		if th.contains(other) || ownerless {
			u.remove(other, false)
		}
	}
}

func TestNothingProtectedGoesAndEverythingElseDoes(t *testing.T) {
	var deleted, kept, orphaning int
	for seed := range uint64(3000) {
		rng := rand.New(rand.NewPCG(seed, 1))
		u := randomUniverse(rng)
		stay := u.mustStay()
		for pass := 0; ; pass++ {
			require.Less(t, pass, 100, "seed %d: the removal does not end", seed)
			verdicts := Make(u.input())
			if len(verdicts) == 0 || verdicts[0].Action != model.Delete {
				for _, v := range verdicts {
					require.NotEmpty(t, v.Reason, "seed %d: %s", seed, v.Ref)
				}
				break
			}
			wave := slices.DeleteFunc(slices.Clone(verdicts), func(v Verdict) bool { return v.Action != model.Delete || v.Wave != verdicts[0].Wave })
			rng.Shuffle(len(wave), func(i, j int) { wave[i], wave[j] = wave[j], wave[i] })
			// A kill may end a wave anywhere.
			for _, v := range wave[:1+rng.IntN(len(wave))] {
				if u.remove(u.things[slices.IndexFunc(u.things, func(th *thing) bool { return th.UID == v.UID })], v.Orphan); v.Orphan {
					orphaning++
				}
			}
		}
		for _, th := range u.things {
			require.Equal(t, !stay[th], th.gone, "seed %d: %s", seed, th.Ref())
			if th.gone {
				deleted++
			} else {
				kept++
			}
		}
	}
	require.Greater(t, min(deleted, kept, orphaning), 1000, "the model has to exercise each case")
}

func BenchmarkPlan20000(b *testing.B) {
	var in Input
	for range 20_000 {
		in.Objects = append(in.Objects, *configMap(fmt.Sprint("o", rand.Int())))
	}
	for b.Loop() {
		Make(in)
	}
}
