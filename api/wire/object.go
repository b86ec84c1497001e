package wire

import (
	"time"

	"inventoryd.dev/inventoryd/model"
)

// Object is what one cluster's inventory knows of an object.
type Object struct {
	model.Ref
	Cluster     model.Key     `json:"cluster"`
	Origin      model.Origin  `json:"origin"`
	State       model.State   `json:"state"`
	Outcome     model.Outcome `json:"outcome,omitempty" doc:"On an object that is gone: deleted if inventoryd sent its DELETE, and else gone."`
	Evidence    string        `json:"evidence,omitempty" doc:"How the origin is known."`
	Parent      string        `json:"parent,omitempty" doc:"The UID of the recorded object that it belongs to."`
	SourceUID   string        `json:"sourceUID,omitempty" doc:"The UID of the original, for a copy of the built-in syncer."`
	ReleasedBy  string        `json:"releasedBy,omitempty"`
	Incarnation int           `json:"incarnation" doc:"The one that recorded it."`
	Reason      model.Reason  `json:"reason,omitempty" doc:"Why a removal left it in place."`
	Detail      string        `json:"detail,omitempty"`
	FirstSeen   time.Time     `json:"firstSeen"`
	Changed     time.Time     `json:"changed"`
}

// ObjectOf converts a record.
func ObjectOf(cluster model.Key, r *model.Record) Object {
	o := Object{
		Ref: r.Ref, Cluster: cluster, Origin: r.Origin, State: r.State, Evidence: r.Evidence, Parent: r.Parent, SourceUID: r.Source,
		ReleasedBy: r.ReleasedBy, Incarnation: r.Since, FirstSeen: Time(r.FirstSeen), Changed: Time(r.Changed),
	}
	if r.State == model.Gone {
		o.Outcome = r.Outcome()
	}
	if r.Stay != nil {
		o.Reason, o.Detail = r.Stay.Reason, r.Stay.Detail
	}
	return o
}

// Leak is an object that stayed, and not on purpose.
type Leak struct {
	model.Ref
	Cluster model.Key    `json:"cluster"`
	Origin  model.Origin `json:"origin,omitempty"`
	Reason  model.Reason `json:"reason"`
	Detail  string       `json:"detail,omitempty"`
	Since   time.Time    `json:"since,omitzero"`
}

// LeakOf converts a record that has leaked.
func LeakOf(cluster model.Key, r *model.Record) Leak {
	return Leak{Ref: r.Ref, Cluster: cluster, Origin: r.Origin, Reason: r.Stay.Reason, Detail: r.Stay.Detail, Since: Time(r.Stay.Since)}
}

// Event is one entry of the log. Those of the cluster itself name no object.
type Event struct {
	Seq         uint64          `json:"seq"`
	Time        time.Time       `json:"time"`
	Type        model.EventType `json:"type"`
	Cluster     model.Key       `json:"cluster"`
	Incarnation int             `json:"incarnation"`
	UID         string          `json:"uid"`
	Group       string          `json:"group"`
	Kind        string          `json:"kind"`
	Namespace   string          `json:"namespace"`
	Name        string          `json:"name"`
	Origin      model.Origin    `json:"origin,omitempty"`
	SourceUID   string          `json:"sourceUID,omitempty" doc:"The UID of the original, for a copy of the built-in syncer."`
	Phase       model.Phase     `json:"phase,omitempty"`
	Reason      model.Reason    `json:"reason,omitempty"`
	Detail      string          `json:"detail,omitempty"`
	User        string          `json:"user,omitempty" doc:"Who caused it, if a person or a client did."`
}

// EventOf converts one.
func EventOf(e *model.Event) Event {
	out := Event{
		Seq: e.Seq, Time: Time(e.Time), Type: e.Type, Cluster: e.Cluster, Incarnation: e.Incarnation,
		UID: e.Object.UID, Group: e.Object.Group, Kind: e.Object.Kind, Namespace: e.Object.Namespace, Name: e.Object.Name,
		Reason: e.Reason, Detail: e.Detail, User: e.User, SourceUID: e.Source,
	}
	if e.Facts != nil {
		out.Origin = e.Facts.Origin
		if out.Detail == "" {
			out.Detail = e.Facts.Evidence
		}
	}
	if e.ClusterState != nil {
		out.Phase = e.ClusterState.Phase
	}
	return out
}

// Object returns the event's, which is empty on one of the cluster itself.
func (e *Event) Object() model.Ref {
	return model.Ref{UID: e.UID, Group: e.Group, Kind: e.Kind, Namespace: e.Namespace, Name: e.Name}
}

// History is an object and its events, in every cluster that has a record of it.
type History struct {
	// Object is the record that changed last.
	Object
	Records []Object `json:"records" doc:"One for each cluster that has recorded the object."`
	List[Event]
}

// Record is the body of a call to record an object.
type Record struct {
	UID        string `json:"uid"`
	Group      string `json:"group,omitempty"`
	APIVersion string `json:"apiVersion,omitempty" doc:"In place of group."`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Selection is the body of a call to claim or release several objects. Every
// field that is set must match. It never chooses an object that is gone.
type Selection struct {
	UIDs      []string     `json:"uids,omitzero" doc:"An empty list chooses nothing. One that the other fields leave out is an error."`
	Kind      string       `json:"kind,omitempty"`
	Group     *string      `json:"group,omitempty"`
	Namespace *string      `json:"namespace,omitempty"`
	Name      string       `json:"name,omitempty"`
	Origin    model.Origin `json:"origin,omitempty"`
	State     model.State  `json:"state,omitempty"`
	Reason    model.Reason `json:"reason,omitempty"`
	All       bool         `json:"all,omitempty" doc:"Needed if nothing else is set."`
	DryRun    bool         `json:"dryRun,omitempty" doc:"Only list the objects."`
	Unmark    bool         `json:"unmark,omitempty" doc:"For a release: also take the system's marker off the objects."`
}
