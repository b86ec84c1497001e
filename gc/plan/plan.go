package plan

import (
	"cmp"
	"slices"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/model"
)

// rules decide on an object by itself. The first that keeps it gives the
// reason, so what is kept on purpose comes before what would count as a leak.
var rules = []func(*judging, *Object) (Keep, bool){
	keepReleased, keepAdopted, keepSystem, keepMarked, keepClaimedElsewhere,
	keepUnproven, keepVolume, keepCRD, keepUnknown, keepExcluded,
}

// links tie the fate of an object that could go to that of others.
var links = []func(*judging, *Verdict){linkDerived, linkTakenOver, linkInUse, linkContent, linkTakesAlong, linkUnknownEdges}

// Make returns a verdict for each object: the deletes in the order in which
// they run, then the keeps, then what is already gone.
func Make(in Input) []Verdict {
	j := newJudging(in)
	for v := range j.candidates {
		j.applyRules(v)
	}
	for v := range j.candidates {
		for _, link := range links {
			link(j, v)
		}
	}
	j.linkUnreadRecords()
	j.spread()
	j.chooseGuarded()
	j.order()
	j.chooseOrphans()
	j.followAnchors()

	rank := func(a model.Action) int { return slices.Index([]model.Action{model.Delete, model.Keep, model.None}, a) }
	verdicts := slices.DeleteFunc(j.verdicts, func(v Verdict) bool { return v.Unrecorded && !v.Anchor })
	slices.SortFunc(verdicts, func(a, b Verdict) int {
		if c := cmp.Or(rank(a.Action)-rank(b.Action), a.Wave.Compare(b.Wave)); c != 0 {
			return c
		}
		return a.Compare(b.Ref)
	})
	return verdicts
}

// Deletes returns those among the verdicts of a plan, which come first.
func Deletes(verdicts []Verdict) []Verdict {
	if i := slices.IndexFunc(verdicts, func(v Verdict) bool { return v.Action != model.Delete }); i >= 0 {
		return verdicts[:i]
	}
	return verdicts
}

type judging struct {
	Input
	verdicts []Verdict
	byUID    map[string]*Verdict
	// namespaces holds the recorded ones that are live, by name.
	namespaces map[string]*Verdict
	lineages   map[string]lineage
	// doomed holds, by UID, the anchor with which Kubernetes deletes an object if nothing is cut.
	doomed map[string]*model.Meta
	// followers lists what stays if a verdict is a keep.
	followers map[*Verdict][]follower
	// proposed holds the keeps not yet taken, by term.
	proposed [Blocking + 1][]proposal
}

func newJudging(in Input) *judging {
	j := &judging{
		Input: in, verdicts: make([]Verdict, len(in.Objects)), byUID: make(map[string]*Verdict, len(in.Objects)),
		namespaces: map[string]*Verdict{}, followers: map[*Verdict][]follower{}, lineages: map[string]lineage{},
	}
	for i := range in.Objects {
		o, v := &in.Objects[i], &j.verdicts[i]
		*v, j.byUID[o.UID] = Verdict{Object: o, Action: model.Delete, Graph: in.Graph}, v
		if o.Absent || o.State == model.Gone {
			v.Action = model.None
		} else if o.Live != nil && o.Live.Is(model.Namespace) && !o.Unrecorded {
			j.namespaces[o.Name] = v
		}
	}
	j.doomed = j.cascade(func(graph.Edge, *model.Meta) bool { return true })
	return j
}

func (j *judging) applyRules(v *Verdict) {
	for _, rule := range rules {
		if keep, kept := rule(j, v.Object); kept {
			v.Action, v.Keep = model.Keep, keep
			return
		}
	}
}

// deleting yields the verdicts that are still deletes.
func (j *judging) deleting(yield func(*Verdict) bool) {
	for i := range j.verdicts {
		if j.verdicts[i].Action == model.Delete && !yield(&j.verdicts[i]) {
			return
		}
	}
}

// candidates yields the deletes that something could still turn into keeps.
func (j *judging) candidates(yield func(*Verdict) bool) {
	for v := range j.deleting {
		if !j.deletesAnchor(v) && !yield(v) {
			return
		}
	}
}

// deletion returns an object's verdict if that is a delete, or else nil.
func (j *judging) deletion(uid string) *Verdict {
	if v := j.byUID[uid]; v != nil && v.Action == model.Delete {
		return v
	}
	return nil
}
