package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
)

const releasesLost = "the store may lack releases that operators made: check the plan, release again what must stay, and run `inventoryd remove` once the removal is Blocked"

// obstacle is what keeps a due removal from deleting anything at all, on purpose.
func (r *runner) obstacle() *collect.Block {
	if names := r.tc.Holds(); len(names) > 0 {
		for i, name := range names {
			names[i] = fmt.Sprintf("%s%s (%q)", v1alpha1.HoldPrefix, name, r.tc.Annotations[v1alpha1.HoldPrefix+name])
		}
		return &collect.Block{Reason: blockedByHold, Message: "held by " + strings.Join(names, ", ")}
	}
	if r.life.Unconfirmed {
		return &collect.Block{Reason: blockedByDoubt, Message: releasesLost}
	}
	if sign, err := r.joinedAgain(); err != nil {
		return &collect.Block{Reason: blockedByDoubt, Message: err.Error()}
	} else if sign != nil {
		return &collect.Block{Reason: blockedByDoubt, Message: sign.String() + " was created after the cluster had gone, so the member may have joined again " +
			"under another name. If it has, delete this TrackedCluster; if not, run `inventoryd remove`"}
	}
	return nil
}

// awaited returns a check that passes once a live read finds nothing that
// removal.waitFor names. The check is safe on any goroutine.
func (r *runner) awaited() func(context.Context) error {
	reader := r.anchorReader()
	reader.spec = r.spec.Policy().WaitFor
	return func(ctx context.Context) error {
		seen, _ := reader.readOnce(ctx)
		if objects := slices.Concat(seen.objects...); len(objects) > 0 {
			return fmt.Errorf("removal.waitFor names %s, which is still there", objects[0].Ref())
		} else if seen.err != nil {
			return fmt.Errorf("read what removal.waitFor names: %w", seen.err)
		}
		return nil
	}
}

// noteVacancy keeps ClusterState.Vacated.
func (r *runner) noteVacancy() error {
	switch life := &r.life; {
	case r.seen.err != nil || len(r.spec.Anchors) == 0:
	case len(r.seen.live()) > 0:
		life.Vacated, r.sawAnchor = 0, true
	case life.Vacated != 0 || !life.Seen:
	case r.sawAnchor:
		life.Vacated = r.now()
	default: // they went while no daemon ran
		cluster, err := r.stored()
		life.Vacated = max(1, cluster.LastWrite)
		return err
	}
	return nil
}

// clockSkew allows for a target's clock that is ahead.
const clockSkew = 2 * time.Second

// joinedAgain returns an object which suggests that the member now serves
// another cluster. Rules that go by name alone match every import of a member
// alike, so only the time of a creation can tell them apart.
func (r *runner) joinedAgain() (sign *model.Record, err error) {
	if r.life.Vacated == 0 || !r.spec.Remote() || r.unreachable != nil {
		return nil, nil
	}
	tracker, since := r.link.tracker, r.life.Vacated.Add(clockSkew).Time().Unix()
	rules := tracker.Rules()
	byName := func(uid string) (only bool) {
		tracker.Read(func(view observe.View) {
			m := view.Object(uid)
			only = m != nil && rules.Matches(m) && !slices.ContainsFunc(rules.All, func(rule *match.Rule) bool {
				return (len(rule.Marks) > 0 || rule.OwnedByAnchor) && rule.Matches(m, &m.Sight)
			})
		})
		return only
	}
	return store.Get(r.Store, func(tx *store.Tx) *model.Record {
		if cluster := tx.Cluster(r.key); cluster == nil || cluster.LastWrite < r.life.Vacated {
			return nil
		}
		for record := range tx.Records(r.key, store.Filter{Origin: model.Created, State: model.Live}) {
			if record.Created > since && byName(record.UID) && !r.cameBack(tx, record) {
				return record
			}
		}
		return nil
	})
}

// cameBack tells whether this removal has deleted an object of the same name, which the system then repaired.
func (r *runner) cameBack(tx *store.Tx, record *model.Record) bool {
	namesakes := store.Filter{Kind: record.Kind, Namespace: &record.Namespace, Name: record.Name, State: model.Gone, Incarnation: r.life.Incarnation}
	for earlier := range tx.Records(r.key, namesakes) {
		if earlier.Intent != nil {
			return true
		}
	}
	return false
}
