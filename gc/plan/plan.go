package plan

import (
	"cmp"
	"slices"

	"inventoryd.dev/inventoryd/model"
)

// rules decide on an object by itself. The first that keeps it gives the
// reason, so what is kept on purpose comes before what would count as a leak.
var rules = []func(*judging, *Object) (Keep, bool){
	keepReleased, keepAdopted, keepSystem, keepMarked, keepClaimedElsewhere,
	keepUnproven, keepVolume, keepCRD, keepUnknown, keepHeld,
}

// links tie an object's fate to that of others.
var links = []func(*judging){linkDerived, linkInUse, linkNamespaces, linkCRDs}

// Make returns a verdict for each object: the deletes in the order in which
// they run, then the keeps, then what is already gone.
func Make(in Input) []Verdict {
	j := &judging{
		Input: in, verdicts: make([]Verdict, len(in.Objects)), byUID: make(map[string]*Verdict, len(in.Objects)),
		followers: map[string][]link{}, lineages: map[string]lineage{},
	}
	for i := range in.Objects {
		o := &in.Objects[i]
		j.verdicts[i] = Verdict{Object: o, Action: model.Delete}
		if j.byUID[o.UID] = &j.verdicts[i]; o.Absent || o.State == model.Gone {
			j.verdicts[i].Action = model.None
		}
	}
	for v := range j.deleting {
		for _, rule := range rules {
			if keep, ok := rule(j, v.Object); ok {
				v.Action, v.Keep = model.Keep, keep
				break
			}
		}
	}
	for _, link := range links {
		link(j)
	}
	j.spread()
	j.order()
	j.chooseOrphans()

	rank := func(a model.Action) int { return slices.Index([]model.Action{model.Delete, model.Keep, model.None}, a) }
	slices.SortFunc(j.verdicts, func(a, b Verdict) int {
		if c := cmp.Or(rank(a.Action)-rank(b.Action), a.Wave.Compare(b.Wave)); c != 0 {
			return c
		}
		return a.Compare(b.Ref)
	})
	return j.verdicts
}

type judging struct {
	Input
	verdicts []Verdict
	byUID    map[string]*Verdict
	lineages map[string]lineage
	// followers lists, by UID, what stays if that object does.
	followers map[string][]link
	// proposed holds the keeps not yet taken, by term.
	proposed [Blocking + 1][]proposal
}

// link says that its verdict becomes a keep if some other object stays.
type link struct {
	to *Verdict
	// why is given the other object's reason.
	why func(Keep) Keep
}

type proposal struct {
	to *Verdict
	Keep
}

// deleting yields the verdicts that are still deletes.
func (j *judging) deleting(yield func(*Verdict) bool) {
	for i := range j.verdicts {
		if j.verdicts[i].Action == model.Delete && !yield(&j.verdicts[i]) {
			return
		}
	}
}

// keepWith keeps v if another live object stays, as one without a record always does.
func (j *judging) keepWith(other *model.Meta, v *Verdict, why func(Keep) Keep) {
	if j.byUID[other.UID] == nil {
		j.propose(v, why(Keep{}))
	} else if other.UID != v.UID {
		j.followers[other.UID] = append(j.followers[other.UID], link{v, why})
	}
}

func (j *judging) propose(v *Verdict, keep Keep) {
	j.proposed[keep.Term] = append(j.proposed[keep.Term], proposal{v, keep})
}

// spread follows the links from all that stays. It takes the longest terms
// first, so that an object is only said to wait if nothing keeps it for good.
func (j *judging) spread() {
	announce := func(v *Verdict) {
		for _, l := range j.followers[v.UID] {
			keep := l.why(v.Keep)
			if v.Term == Blocking {
				keep = Keep{model.ReasonStuck, "waits for " + v.String(), Blocking}
			}
			keep.Term = max(keep.Term, v.Term)
			j.propose(l.to, keep)
		}
	}
	for i := range j.verdicts {
		if j.verdicts[i].Action == model.Keep {
			announce(&j.verdicts[i])
		}
	}
	for term := range j.proposed {
		for i := 0; i < len(j.proposed[term]); i++ {
			if p := j.proposed[term][i]; p.to.Action == model.Delete {
				p.to.Action, p.to.Keep = model.Keep, p.Keep
				announce(p.to)
			}
		}
	}
}
