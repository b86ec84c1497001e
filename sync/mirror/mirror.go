// Package mirror is the built-in syncer. It reads a cluster's source, creates and
// updates copies on its target, and deletes them only through gc/collect. What it
// must remember across restarts is in the inventory or on the copies.
//
// A sub-reconciler follows one cluster's lifecycle. While the cluster is Active it has
// a run, and that has a copier for each kind.
package mirror

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/model"
)

// Mirror syncs the clusters of one daemon.
type Mirror struct {
	log *slog.Logger
	// runs holds a *run for each model.Key that is being synced.
	runs sync.Map
}

// New starts nothing.
func New(log *slog.Logger) *Mirror { return &Mirror{log: log} }

// SubReconciler returns one cluster's syncer.
func (m *Mirror) SubReconciler(key model.Key) lifecycle.SubReconciler {
	return &subReconciler{mirror: m, key: key}
}

type subReconciler struct {
	mirror *Mirror
	key    model.Key
	run    *run
	// spoken is true once this process has reported a condition of its own.
	spoken bool
}

func (c *subReconciler) Reconcile(_ context.Context, s *lifecycle.Snapshot) lifecycle.Report {
	if s.Object == nil || s.Spec.Sync == nil {
		c.Close()
		return lifecycle.Report{}
	}
	synced := whyIdle(s)
	if synced != nil {
		c.Close()
	} else {
		c.follow(s)
		synced = c.run.summary.Load().condition
	}
	if synced != nil {
		c.spoken = true
	} else {
		synced = c.meanwhile(s)
	}
	return lifecycle.Report{Conditions: []metav1.Condition{*synced}}
}

// whyIdle returns nil if the syncer may write.
func whyIdle(s *lifecycle.Snapshot) *metav1.Condition {
	switch {
	case s.Refused:
		return notSynced("Paused", "the spec is refused: see the condition Ready")
	case s.Phase != model.Active:
		return notSynced("Paused", fmt.Sprintf("the cluster is %s, and only an Active one is synced", s.Phase))
	case s.Tracker == nil:
		return notSynced("TargetUnreachable", "the target cannot be used: see the condition Ready")
	case s.Source == nil:
		return notSynced("CredentialUnusable", fmt.Sprintf("the source has no credential: %v", s.SourceErr))
	}
	return nil
}

func (c *subReconciler) follow(s *lifecycle.Snapshot) {
	if c.run != nil && c.run.serves(s) {
		c.run.latest.Store(s)
		return
	}
	c.Close()
	c.run = startRun(s, c.mirror.log.With("cluster", c.key.String()))
	c.mirror.runs.Store(c.key, c.run)
}

// meanwhile is the condition until the first pass has ended. After a restart
// that is the last process's, so that the status is written only if it is news.
func (c *subReconciler) meanwhile(s *lifecycle.Snapshot) *metav1.Condition {
	last := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionSynced)
	if !c.spoken && last != nil && last.ObservedGeneration == s.Object.Generation {
		return last
	}
	return notSynced("Syncing", "the first pass over the source has not ended")
}

// Changed has nothing to do: each copier follows its own kind.
func (*subReconciler) Changed() {}

// Close returns once no write is under way.
func (c *subReconciler) Close() {
	if c.run != nil {
		c.run.stop()
		c.mirror.runs.Delete(c.key)
		c.run = nil
	}
}
