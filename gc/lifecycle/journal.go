package lifecycle

import (
	"cmp"
	"context"
	"reflect"

	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// journal is a cluster's state, and its way into the store.
type journal struct {
	store *store.Store
	key   model.Key

	loaded bool
	// state is what was last committed, at seq. Only its message and deadline may be newer.
	state model.ClusterState
	seq   uint64
	// unchecked is true until a state from an earlier process has been held against its TrackedCluster.
	unchecked bool
}

func (j *journal) load() error {
	if j.loaded {
		return nil
	}
	cluster, err := j.read()
	if err != nil {
		return err
	}
	j.loaded, j.state, j.seq = true, cluster.ClusterState, cluster.StateSeq
	return nil
}

// read returns the cluster as the store has it now, with its counts.
func (j *journal) read() (*model.Cluster, error) {
	cluster, err := store.Get(j.store, func(tx *store.Tx) *model.Cluster { return tx.Cluster(j.key) })
	return cmp.Or(cluster, &model.Cluster{Key: j.key}), err
}

// sameState leaves out the deadline, which follows from the rest, and the message. Either may change every second.
func sameState(a, b model.ClusterState) bool {
	a.RemoveAt, a.Message = b.RemoveAt, b.Message
	return reflect.DeepEqual(a, b)
}

// commit records a step's result, and whatever goes with it, in one transaction.
func (j *journal) commit(ctx context.Context, result phase.Result, others []model.Event, writes []func(*store.Tx)) error {
	events := j.eventsOf(result)
	seq := j.seq
	if len(events)+len(others)+len(writes) > 0 {
		// The outcome has to be known, whatever becomes of ctx.
		err := j.store.Update(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			for _, e := range events {
				seq = tx.Append(e)
			}
			for _, e := range others {
				tx.Append(e)
			}
			for _, write := range writes {
				write(tx)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	j.state, j.seq = result.State, seq
	return nil
}

func (j *journal) eventsOf(result phase.Result) (events []model.Event) {
	for _, t := range result.Transitions {
		e := model.Event{Type: model.EventPhaseChanged, Cluster: j.key, ClusterState: &t.To, User: t.User, Detail: t.Detail}
		if t.From == t.To.Phase {
			e.Type = model.EventClusterChanged
		}
		events = append(events, e)
	}
	if len(events) > 0 {
		events[len(events)-1].ClusterState = &result.State
	} else if !sameState(j.state, result.State) {
		events = append(events, model.Event{Type: model.EventClusterChanged, Cluster: j.key, ClusterState: &result.State, Detail: result.State.Message})
	}
	return events
}
