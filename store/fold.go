package store

import "inventoryd.dev/inventoryd/model"

// foldRecord applies an event to its object's record. It replaces Intent and
// Stay and never writes through them, so copies of a record may share them.
func foldRecord(r *model.Record, e *model.Event) {
	if r.First == 0 {
		*r = model.Record{Ref: e.Object, State: model.Live, First: e.Seq, FirstSeen: e.Time, Since: e.Incarnation}
	}
	r.Last, r.Changed, r.Written = e.Seq, e.Time, max(r.Written, e.Written)
	if e.Facts != nil {
		r.Facts = *e.Facts
	}
	r.Unmarking = r.Marked && (r.Unmarking || e.Type == model.EventUnmarked) && e.Type != model.EventClaimed
	if e.Source != "" {
		r.Source = e.Source
	}
	if r.State == model.Gone && e.Type != model.EventReappeared {
		return
	}

	var intent model.Intent
	if r.Intent != nil {
		intent = *r.Intent
	}
	switch e.Type {
	case model.EventCreated, model.EventAdopted, model.EventClaimed:
		r.State, r.ReleasedBy, r.Disowned, r.Stay = model.Live, "", false, nil
	case model.EventRegained:
		r.State, r.Disowned, r.Stay = model.Live, false, nil
	case model.EventDetached:
		r.Detached = true
	case model.EventReleased:
		r.State, r.ReleasedBy, r.Disowned = model.Released, e.User, true
		if r.Stay != nil {
			r.Stay = &model.Stay{Reason: model.ReasonReleased, Detail: e.Detail, Since: e.Time}
		}
	case model.EventDeleteIntended:
		if r.Intent == nil || intent.Failure != "" {
			intent = model.Intent{At: e.Time}
		}
		r.Intent = &model.Intent{At: intent.At, ResourceVersion: e.ResourceVersion, Orphan: e.Orphan || intent.Orphan, Last: e.Last}
		if !r.Leaked() {
			r.Stay = nil
		}
	case model.EventDeleteAccepted:
		intent.Accepted, intent.Failure = true, ""
		r.Intent = &intent
	case model.EventDeleteFailed:
		intent.Accepted, intent.Failure = false, e.Detail
		r.Intent = &intent
	case model.EventDeleted:
		r.State, r.Until, r.Stay, r.WasToStay = model.Gone, e.Incarnation, nil, e.Reason
	case model.EventReappeared:
		r.State, r.Until, r.Intent, r.WasToStay = model.Live, 0, nil, ""
		if r.Disowned {
			r.State = model.Released
		}
	case model.EventKept, model.EventLeaked:
		stay := model.Stay{Reason: e.Reason, Detail: e.Detail, Revisit: e.Revisit, Since: e.Time}
		if r.Leaked() && e.Reason.Leak() {
			stay.Since = r.Stay.Since
		}
		r.Stay = &stay
	case model.EventInherited:
		r.Stay, r.Intent = nil, nil
	}
}

// count adds a record to its cluster's totals, or takes it out.
func count(c *model.Cluster, r *model.Record, delta int) {
	switch r.State {
	case model.Live:
		if c.Objects == nil {
			c.Objects = map[model.Origin]int{}
		}
		c.Objects[r.Origin] += delta
		if c.Objects[r.Origin] == 0 {
			delete(c.Objects, r.Origin)
		}
	case model.Released:
		c.Released += delta
	}
	if r.Leaked() {
		c.Leaks += delta
	}
}

func foldState(c *model.Cluster, e *model.Event) {
	c.ClusterState, c.StateSeq = *e.ClusterState, e.Seq
	var latest *model.Removal
	if n := len(c.Removals); n > 0 {
		latest = &c.Removals[n-1]
	}
	if !c.Phase.Removing() && !c.Phase.Ended() {
		if latest != nil && latest.Closed == 0 {
			latest.Closed = e.Seq
		}
		return
	}
	if latest == nil || latest.Incarnation != c.Incarnation {
		c.Removals = append(c.Removals, model.Removal{})
		latest = &c.Removals[len(c.Removals)-1]
	}
	*latest = removalOf(&c.ClusterState)
}

func removalOf(state *model.ClusterState) model.Removal {
	return model.Removal{Incarnation: state.Incarnation, StartedAt: state.StartedAt, EndedAt: state.EndedAt, Phase: state.Phase, EndingSince: state.EndingSince}
}
