package collect

import (
	"context"
	"iter"
	"slices"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// judge gathers the planner's input from the store and the cache, and plans.
func (j *Job) judge(ctx context.Context, survey *observe.Survey) ([]plan.Verdict, error) {
	if j.Tracker != nil {
		if err := j.Tracker.Flush(ctx); err != nil {
			return nil, err
		}
	}
	in := plan.Input{Policy: j.Policy, Ancestors: map[string]*model.Record{}}
	err := j.Store.View(func(tx *store.Tx) error {
		records := j.read(tx, &in)
		if j.Tracker == nil {
			for i := range in.Objects {
				in.Objects[i].Fault = unreadable(j.Unreachable)
			}
			return nil
		}
		j.look(survey, &in, records)
		for i := range in.Objects {
			if o := &in.Objects[i]; o.Live != nil && o.Rival.Name == "" && j.Rival != nil {
				o.Rival = j.Rival(tx, o.Live)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	verdicts := plan.Make(in)
	if j.Tracker == nil {
		return verdicts, nil
	}
	if found, err := j.markAccess(ctx, verdicts); err != nil {
		return nil, err
	} else if found {
		verdicts = plan.Make(in)
	}
	// Each object that turns out to stay may need others in turn.
	for asked := map[string]bool{}; !j.IgnoreUsers; verdicts = plan.Make(in) {
		users, err := j.users(ctx, verdicts, asked)
		if err != nil {
			return nil, err
		} else if len(users) == 0 {
			break
		}
		in.Users = append(in.Users, users...)
	}
	return verdicts, nil
}

// read fills in the records, and returns them all by UID.
func (j *Job) read(tx *store.Tx, in *plan.Input) map[string]*model.Record {
	records := map[string]*model.Record{}
	for r := range tx.Records(j.Cluster, store.Filter{Remaining: true}) {
		o := plan.Object{Record: r}
		if j.Hold != nil {
			o.Hold = j.Hold(r)
		}
		in.Objects, records[r.UID] = append(in.Objects, o), r
	}
	for _, o := range in.Objects {
		for uid := o.Parent; uid != "" && records[uid] == nil; {
			ancestor := tx.Record(j.Cluster, uid)
			if ancestor == nil {
				break
			}
			in.Ancestors[uid], records[uid], uid = ancestor, ancestor, ancestor.Parent
		}
	}
	return records
}

func unreadable(err error) plan.Keep {
	if err == nil {
		return plan.Keep{}
	}
	return plan.Keep{Reason: kube.ReasonFor(err), Detail: err.Error(), Term: plan.Blocking}
}

// look fills in the live state.
func (j *Job) look(survey *observe.Survey, in *plan.Input, records map[string]*model.Record) {
	rules := j.Tracker.Rules()
	j.Tracker.Read(func(view observe.View) {
		if veto := j.veto(survey, view); veto != nil {
			in.Veto = veto
		}
		releases := foreignReleases(view, records)
		for i := range in.Objects {
			o := &in.Objects[i]
			m, fault := view.Object(o.UID), survey.Fault(o.Ref)
			switch {
			case m == nil && o.Target != j.Tracker.ID:
				o.Fault = plan.Keep{Reason: model.ReasonUnreachable, Detail: "it is on the target of an earlier incarnation"}
			case fault != nil:
				o.Fault = unreadable(fault)
			case m == nil:
				o.Absent = true
			default:
				o.Live, o.Dependents = m, view.Dependents(m.UID)
				o.Untied = observe.Untied(o.Record, m, rules, records[o.Parent])
				o.KeepMarker, _ = rules.KeepMarker(m)
				label, _ := m.Field(ownLabel)
				o.Anchor, o.Own = j.IsAnchor != nil && j.IsAnchor(m), IsOwn(m, j.Home) && !rules.Copied(m, label.Writers)
				for _, ref := range m.Owners {
					if owner := view.Object(ref.UID); owner != nil {
						o.Owners = append(o.Owners, owner)
					}
				}
				o.Content, o.Rival.Name = j.content(survey, view, m), releases.deployer(m, rules)
			}
		}
	})
}

func (j *Job) veto(survey *observe.Survey, view observe.View) (veto *plan.Keep) {
	for _, name := range j.Unless {
		switch fault := survey.Fault(name); {
		case fault == nil && view.Named(name) != nil:
			return &plan.Keep{Reason: model.ReasonSystem, Detail: "removal.unless names " + name.String()}
		case fault != nil && survey.Serves(name.GroupKind()):
			veto = new(unreadable(fault))
		}
	}
	return veto
}

var ownLabel = model.Label(v1alpha1.NameLabel, v1alpha1.AppName)

// IsOwn tells whether an object is part of an installation of inventoryd, whose namespace is home.
func IsOwn(m *model.Meta, home string) bool {
	return m.Has(ownLabel) || m.Kind.Group == v1alpha1.Group ||
		(m.Is(model.CRD) && m.Name == v1alpha1.CRDName) || (m.Is(model.Namespace) && m.Name == home)
}

// contentOf yields what a namespace holds, or a CRD's instances.
func contentOf(view observe.View, m *model.Meta) iter.Seq[*model.Meta] {
	if m.Is(model.Namespace) {
		return view.Objects(func(k *model.Kind) bool { return k.Namespaced }, m.Name)
	}
	return view.Objects(func(k *model.Kind) bool { return k.Plural() == m.Name }, "")
}

func (j *Job) content(survey *observe.Survey, view observe.View, m *model.Meta) (c plan.Content) {
	var fault error
	switch {
	case m.Is(model.Namespace):
		fault = survey.NamespacesFault()
	case m.Is(model.CRD) && j.Policy.DeleteCRDs:
		fault = survey.CRDFault(m.Name)
	default:
		return c
	}
	if c.Complete, c.Fault = fault == nil, unreadable(fault); kube.Denied(fault) {
		c.Fault.Reason, c.Fault.Term = model.ReasonUnverified, plan.ForGood
	}
	c.Objects, c.Ownerless = slices.Collect(contentOf(view, m)), map[string]bool{}
	for _, o := range c.Objects {
		if len(o.Owners) > 0 && !slices.ContainsFunc(o.Owners, func(ref model.Owner) bool { return view.Object(ref.UID) != nil }) {
			c.Ownerless[o.UID] = true
		}
	}
	return c
}
