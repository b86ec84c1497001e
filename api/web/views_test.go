package web

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/scan"
	"inventoryd.dev/inventoryd/model"
)

func TestTheFleetPutsWhatNeedsAPersonFirst(t *testing.T) {
	f := newFixture(t)
	in := func(d time.Duration) model.Instant { return model.At(time.Now().Add(d)) }
	for _, name := range []string{"older", "newer"} {
		made := creates(name, ref("Secret", "ns", name+"-leak"))
		f.append(enters(name, model.ClusterState{Phase: model.Removed}), made, then(made, model.EventLeaked, model.ReasonUnproven, ""))
	}
	f.append(
		enters("held", model.ClusterState{Phase: model.Blocked, Cause: model.CauseUnconfirmed, Message: "it may have moved"}),
		enters("due", model.ClusterState{Phase: model.Scheduled, Cause: model.CauseAwaitingApproval, RemoveAt: in(-time.Hour)}),
		enters("later", model.ClusterState{Phase: model.Scheduled, RemoveAt: in(40 * time.Hour)}),
		enters("sooner", model.ClusterState{Phase: model.Scheduled, RemoveAt: in(2 * time.Hour)}),
	)
	assertInOrder(t, f.view("/"),
		"Blocked removals 1", "held", "It may have moved.", "inventoryd remove home/held --context prod",
		"Leaks, oldest first 2", "older", "Secret/ns/older-leak", "inventoryd claim home/older --reason unproven", "newer",
		"Awaiting approval 1", "due 1h ago", "inventoryd remove home/due --context prod",
		"Removals to come", "+12h", "sooner in 1h 59m", "later in 39h 59m", "All 6")
}

func TestTheBrakeShowsBeforeAnyRemovalIsDue(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"a", "b"} {
		f.append(enters(name, model.ClusterState{Phase: model.Scheduled, Approval: model.Braked, RemoveAt: model.At(time.Now().Add(time.Hour))}))
	}
	assertInOrder(t, f.view("/"), "The brake holds 2 removals", "inventoryd remove --waiting -A --context prod", "a on the brake")
}

func TestTheFleetIsSearchedFilteredAndPaged(t *testing.T) {
	f := newFixture(t)
	var events []model.Event
	for n := range 120 {
		events = append(events, enters(fmt.Sprintf("c%03d", n), model.ClusterState{Phase: []model.Phase{model.Pending, model.Removed}[n%2]}))
	}
	f.append(events...)
	assertInOrder(t, f.follow(f.follow(f.view("/"), "Ended 60"), "Next"), "c101", "c119", "51–60 of 60")
	found := f.follow(f.view("/?q=HOME+c11"), "Pending 5")
	assert.Len(t, found.links("home/"), 5)
	assertInOrder(t, f.view("/?page=99999999999999999999&show=nonsense"), "101–120 of 120")
}

func TestAPlanIsATreeWhoseKeepsLinkToTheirCauses(t *testing.T) {
	f := newFixture(t)
	namespace, app, secret, user := ref("Namespace", "", "shop"), ref("Deployment", "shop", "app"), ref("Secret", "shop", "key"), ref("Job", "shop", "backup")
	anchor, protected, foreign := ref("Service", "home", "anchor"), ref("ConfigMap", "home", "protected"), ref("Secret", "shop", "theirs")
	keep := func(object model.Ref, reason model.Reason, detail string, cause *model.Ref) wire.Verdict {
		return wire.Verdict{Ref: object, Origin: model.Created, Action: model.Keep, Reason: reason, Detail: detail, KeptFor: cause}
	}
	pod, claim := deletion(ref("Pod", "shop", "app-1")), keep(ref("PersistentVolumeClaim", "home", "data"), model.ReasonVolume, "", nil)
	pod.TakenBy, claim.TakenBy, claim.GoesWith = &app, &anchor, &anchor
	f.plan = func() ([]wire.Verdict, error) {
		return []wire.Verdict{
			{Ref: protected, Action: model.Delete, Anchor: true, TakesAlong: []model.Ref{ref("Lease", "home", "unrecorded")}},
			pod, deletion(app), claim, keep(user, model.ReasonAdopted, "", nil), keep(secret, model.ReasonInUse, "by "+user.String(), &user),
			keep(namespace, model.ReasonSharedNamespace, "holds "+foreign.String(), &foreign), {Ref: ref("Pod", "shop", "old"), Origin: model.Derived, Action: model.None},
		}, nil
	}
	f.append(enters("dev", model.ClusterState{Phase: model.Active}), creates("dev", user))
	plan := f.view("/clusters/home/dev")
	assertInOrder(t, plan, "3 To delete 3 To keep 0 Would leak 2 Goes with the anchor 1 Already gone",
		"ConfigMap protected anchor", "Lease unrecorded not recorded Goes with the anchor", "Service anchor anchor", "data volume", "Goes with the anchor",
		"Namespace shop shared-namespace holds", "Secret key in-use by Job/shop/backup To keep", "Deployment app", "Pod app-1 To delete")
	assert.Empty(t, plan.links("old"))
	assert.Len(t, f.follow(plan, "1 Already gone").links("old"), 1)
	assertInOrder(t, f.follow(plan, user.String()), "The cluster's system created it", "A watch saw the system create it", "inventoryd release home/dev --uid "+user.UID)
	assertInOrder(t, f.follow(plan, foreign.String()), "No record of Secret/shop/theirs")
}

func TestOnlyLinksWithinAPlanShareItsRead(t *testing.T) {
	f, reads := newFixture(t), 0
	f.append(enters("dev", model.ClusterState{Phase: model.Active}), enters("other", model.ClusterState{Phase: model.Active}))
	f.plan = func() ([]wire.Verdict, error) {
		reads++
		return []wire.Verdict{deletion(ref("Secret", "ns", fmt.Sprint("read-", reads)))}, nil
	}
	first := f.view("/clusters/home/dev")
	filtered := f.follow(first, "1 To delete")
	assertInOrder(t, filtered, "read-1")
	f.fetch(f.base + "/clusters/home/dev?only=state")
	assertInOrder(t, f.follow(filtered, "Read again"), "read-2")
	assertInOrder(t, f.view("/clusters/home/dev"), "read-3")
	assertInOrder(t, f.view(strings.Replace(first.links("1 To delete")[0], "/dev", "/other", 1)), "read-4")
	f.ahead.Store(int64(snapshotLife))
	assertInOrder(t, f.follow(first, "1 To delete"), "read-5")
}

func TestAReceiptShowsProgressAndThenWhatWasLeft(t *testing.T) {
	f := newFixture(t)
	parent, child := creates("dev", ref("Deployment", "ns", "app")), creates("dev", ref("ReplicaSet", "ns", "app-1"))
	kept, user := creates("dev", ref("Secret", "ns", "key")), creates("other", ref("Job", "ns", "backup"))
	child.Facts.Origin, child.Facts.Parent = model.Derived, parent.Object.UID
	remove := func(e model.Event) {
		f.append(then(e, model.EventDeleteIntended, "", ""), then(e, model.EventDeleted, "", ""))
	}
	f.append(enters("other", model.ClusterState{Phase: model.Active}), user, enters("dev", model.ClusterState{Phase: model.Collecting}), kept, child, parent)
	remove(parent)
	assertInOrder(t, f.view("/clusters/home/dev"), "Its objects are being deleted", "1 deleted · 2 to go")

	remove(child)
	f.append(then(kept, model.EventKept, model.ReasonInUse, "by "+user.Object.String()), enters("dev", model.ClusterState{Phase: model.Removed}))
	receipt := f.view("/clusters/home/dev")
	assert.NotContains(t, receipt.text(), "inventoryd undo", "no manifest was saved")
	assertInOrder(t, receipt, "2 Deleted 1 Kept", "Secret key in-use", "Deployment app", "ReplicaSet app-1 Deleted")
	assertInOrder(t, f.follow(receipt, user.Object.String()), "Job backup", "home/ other")
	assertInOrder(t, f.follow(receipt, "app-1"), "Gone", "Belongs to Deployment/ns/app", "3 events", "Deleted", "DeleteIntended", "Created")
}

func TestAScanIsOneFileWithEveryFinding(t *testing.T) {
	doubtful := &scan.Cluster{SystemName: model.SystemName{Preset: "helm", Name: "a,helm/shop/web"}, Evidence: hostile, Doubt: "it may have moved"}
	for n := range 3 * rowsInAll {
		doubtful.Findings = append(doubtful.Findings, scan.Finding{Record: &model.Record{Ref: ref("Secret", "ns", fmt.Sprint("leak-", n))}, Leak: model.ReasonUntracked, Marker: hostile})
	}
	var out strings.Builder
	require.NoError(t, WriteScan(&out, Scan{Report: &scan.Report{Clusters: []*scan.Cluster{doubtful}, Warnings: []string{hostile}}, Commands: Commands{Program: "inventoryd"}}))
	file := markup(out.String())
	assertInOrder(t, file, "0 Leaked 1,200 May have leaked", "May be gone", `--assume-gone '"helm/a,helm/shop/web"'`)
	assert.Equal(t, 3*rowsInAll, strings.Count(out.String(), ">leak-"))
	assert.NotContains(t, file, "<script>alert")
	assert.NotRegexp(t, `(src|href)="[^#]|url\(|@import`, file)

	out.Reset()
	require.NoError(t, WriteScan(&out, Scan{Report: &scan.Report{}}))
	assertInOrder(t, markup(out.String()), "No leak was found")
}
