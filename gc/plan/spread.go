package plan

import (
	"cmp"
	"slices"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// follower is a verdict that becomes a keep if some other object stays.
type follower struct {
	*Verdict
	// why is given the other object's reason.
	why func(Keep) Keep
}

type proposal struct {
	to *Verdict
	Keep
	keptFor *model.Ref
}

// keepWith keeps v if another live object stays, as one without a record does.
// What is in every namespace stays only if its namespace does.
func (j *judging) keepWith(other *model.Meta, v *Verdict, why func(Keep) Keep) {
	leader := j.byUID[other.UID]
	if leader == nil && j.comesWithNamespace(other) {
		leader = j.namespaces[other.Namespace]
	}
	if leader == nil {
		j.proposeFor(new(other.Ref()), v, why(Keep{}))
	} else {
		j.follow(leader, v, why)
	}
}

func (j *judging) follow(leader, v *Verdict, why func(Keep) Keep) {
	if leader != v {
		j.followers[leader] = append(j.followers[leader], follower{v, why})
	}
}

func (j *judging) propose(v *Verdict, keep Keep) { j.proposeFor(nil, v, keep) }

// proposeFor is propose for a keep that another object causes.
func (j *judging) proposeFor(other *model.Ref, v *Verdict, keep Keep) {
	j.proposed[keep.Term] = append(j.proposed[keep.Term], proposal{v, keep, other})
}

func waitsFor(v *Verdict) Keep { return Keep{model.ReasonStuck, "waits for " + v.String(), Blocking} }

// spread follows the links from all that stays. It takes the longest terms
// first, so that an object is only said to wait if nothing keeps it for good.
func (j *judging) spread() {
	controllersKept := false
	announce := func(v *Verdict) {
		for _, f := range j.followers[v] {
			keep := f.why(v.Keep)
			if v.Term == Blocking {
				keep = waitsFor(v)
			}
			keep.Term = max(keep.Term, v.Term)
			j.proposeFor(&v.Ref, f.Verdict, keep)
		}
		if m := cmp.Or(v.Live, v.LastSeen); v.Term == Blocking && m != nil && graph.AwaitsController(m) && !controllersKept {
			controllersKept = true
			j.keepControllersFor(v)
		}
	}
	for i := range j.verdicts {
		if j.verdicts[i].Action == model.Keep {
			announce(&j.verdicts[i])
		}
	}
	for {
		term := slices.IndexFunc(j.proposed[:], func(queue []proposal) bool { return len(queue) > 0 })
		if term < 0 {
			return
		}
		p := j.proposed[term][0]
		j.proposed[term] = j.proposed[term][1:]
		if p.to.Action == model.Delete {
			p.to.Action, p.to.Keep, p.to.KeptFor = model.Keep, p.Keep, p.keptFor
			announce(p.to)
		}
	}
}

// keepControllersFor holds back all that would go after an object that has to
// wait, and that has a finalizer. Its controller may be among that.
func (j *judging) keepControllersFor(waiting *Verdict) {
	for v := range j.candidates {
		if ownStage(v) > StageFinalized {
			j.proposeFor(&waiting.Ref, v, waitsFor(waiting))
		}
	}
}
