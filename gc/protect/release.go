package protect

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// releaseCheck notices a `helm uninstall` that protect has stopped halfway. Helm goes on
// past a refused DELETE, so the anchors live while their accounts, rights and config have gone.
type releaseCheck struct {
	tracker *observe.Tracker
	records *observe.Follower
	parts   []*observe.Follower
}

// NewReleaseCheck returns the sub-reconciler for one cluster.
func NewReleaseCheck(model.Key) lifecycle.SubReconciler { return &releaseCheck{} }

func (*releaseCheck) Changed() {}

func (c *releaseCheck) Close() {
	for _, f := range append(c.parts, c.records) {
		if f != nil {
			f.Stop()
		}
	}
	*c = releaseCheck{}
}

func (c *releaseCheck) Reconcile(_ context.Context, s *lifecycle.Snapshot) lifecycle.Report {
	release := preset.ReleaseOf(&s.Spec)
	if release == nil || s.Object == nil || s.Tracker == nil || !s.Spec.Protected() || s.Marks == model.DeletingAnchors || len(s.Live()) == 0 {
		c.Close()
		return lifecycle.Report{}
	}
	if c.tracker != s.Tracker {
		c.follow(s, release)
	}
	if c.installed() {
		return lifecycle.Report{}
	}
	missing := c.missing(s)
	if len(missing) == 0 {
		return lifecycle.Report{}
	}
	damaged := metav1.Condition{Type: v1alpha1.ConditionDamaged, Status: metav1.ConditionTrue, Reason: "PartlyUninstalled", Message: fmt.Sprintf(
		"protect has kept the anchors, but an uninstall has deleted %v, which the cluster needs. To mend it, run `helm rollback -n %s %s REVISION` "+
			"with the last revision in `helm history`, and cancel the removal", missing, release.Namespace, release.Name)}
	return lifecycle.Report{Conditions: []metav1.Condition{damaged}, Unready: &damaged}
}

func (c *releaseCheck) follow(s *lifecycle.Snapshot, release *preset.Release) {
	c.Close()
	wake := func(observe.Change) { s.Wake() }
	c.tracker = s.Tracker
	c.records = s.Tracker.Follow(observe.Selection{
		Ref: model.Secret.Named(release.Namespace, ""), Marks: match.Labels(map[string]string{"owner": "helm", "name": release.Name}),
	}, wake)
	for _, part := range release.Parts {
		c.parts = append(c.parts, s.Tracker.Follow(observe.Selection{Ref: part}, wake))
	}
}

// installed tells whether Helm stands by the release. A part that has gone was then dropped by an upgrade.
func (c *releaseCheck) installed() bool {
	records, _ := c.records.Objects()
	return slices.ContainsFunc(records, func(m *model.Meta) bool { return m.Has(model.Label("status", "deployed")) })
}

// missing returns the parts that the cluster has had in this incarnation, and that nothing has replaced.
func (c *releaseCheck) missing(s *lifecycle.Snapshot) (missing []model.Ref) {
	for _, f := range c.parts {
		if objects, watching := f.Objects(); len(objects) > 0 || !watching {
			continue
		}
		// A store that cannot be read shows in Ready by itself.
		_ = s.Planner.Store.View(func(tx *store.Tx) error {
			for range tx.Records(s.Key, store.Filter{Kind: f.Kind, Namespace: &f.Namespace, Name: f.Name, Incarnation: s.Incarnation}) {
				missing = append(missing, f.Ref)
				break
			}
			return nil
		})
	}
	return missing
}
