package systems

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// recorded is a run of a real system.
type recorded struct {
	preset, namespace, name string
	// system holds the field managers whose creations are the cluster's.
	system []string
	// anchor is nil if the recording has the anchors. Otherwise they were on another server.
	anchor func(*world.Kube) *object
	// stays holds, by kind, why a creation of the system's is still there at the end. "" is for one that is not the cluster's.
	stays map[string]model.Reason
}

var vclusterSystem = []string{"helm", "Helm", "vcluster", "csi-provisioner", "kube-controller-manager"}

var recordings = map[string]recorded{
	"vcluster-helm-uninstall": {
		preset: "vcluster", namespace: "team-a", name: "dev", system: vclusterSystem,
		stays: map[string]model.Reason{"Namespace": "", "PersistentVolume": model.ReasonVolume, "PersistentVolumeClaim": model.ReasonVolume},
	},
	"vcluster-namespace-deleted": {
		preset: "vcluster", namespace: "team-b", name: "dev", system: vclusterSystem,
		stays: map[string]model.Reason{"Namespace": "", "PersistentVolume": model.ReasonVolume},
	},
	"vcluster-cli": {
		preset: "vcluster", namespace: "team-d", name: "dev", system: vclusterSystem, stays: map[string]model.Reason{"PersistentVolume": model.ReasonVolume},
	},
	"karmada-unjoin": {
		preset: "karmada", name: "member1", system: []string{"karmadactl", karmadaPush},
		anchor: func(k *world.Kube) *object { return karmadaAnchor(k, "member1") },
		stays:  map[string]model.Reason{"CustomResourceDefinition": model.ReasonCRD},
	},
	"k3k": {preset: "k3k", namespace: "team-k", name: "dev", system: []string{"k3k-kubelet"}},
	"greenhouse-adopts": {
		preset: "greenhouse", namespace: "org-b", name: "dev", system: []string{"greenhouse"},
		anchor: func(k *world.Kube) *object { return greenhouseAnchor(k, "org-b", "dev") },
	},
	"cluster-api": {preset: "cluster-api", namespace: "fleet", name: "dev", system: []string{"manager"}},
}

func TestRecordings(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"before", "after"} {
		for name, r := range recordings {
			t.Run(name+", with inventoryd started "+when, func(t *testing.T) {
				t.Parallel()
				k := world.Shared(t, "replay "+when)
				if r.anchor != nil && !k.HasPolicies() {
					t.Skip(world.NoPolicies)
				}
				r.replay(t, newPlayer(t, k, name), when == "before")
			})
		}
	}
}

func (r recorded) replay(t *testing.T, p *player, watched bool) {
	custom(p.Kube, "k3k.io", "v1beta1", "Cluster", "any", "")
	custom(p.Kube, "cluster.x-k8s.io", "v1beta2", "Cluster", "any", "")
	p.playStep()
	var c *world.Cluster
	if watched {
		c = r.track(t, p)
	}
	p.playStep()
	if !watched {
		c = r.track(t, p)
	}
	c.AwaitReady()
	r.checkOrigins(c, p)

	if c.Anchor != nil {
		c.Delete(c.Anchor)
	}
	p.playStep()
	if c.Anchor != nil {
		c.Patch(world.Stranger, c.Anchor, "metadata: {finalizers: null}")
	}
	c.AwaitPhase(model.Scheduled)
	c.Daemon.Post(c.Path+"/remove", map[string]any{"now": true})
	c.AwaitPhase(model.Removed)
	r.checkEnd(c, p)
}

// track starts a daemon, and has it watch.
func (r recorded) track(t *testing.T, p *player) *world.Cluster {
	shard := world.Name()
	w := &world.World{T: t, Kube: p.Kube, Daemon: world.NewDaemon(t, p.Kubeconfig).Start("--shard", shard)}
	tc := labelled(presetCluster(r.preset, r.namespace, r.name, "removal: {gracePeriod: 1h}"), v1alpha1.ShardLabel, shard)
	if r.anchor == nil {
		c := w.Track(tc)
		world.Until(t, "the watches", func() bool { return c.Status().TargetID != "" })
		return c
	}
	// One server plays both parts.
	anchor := w.Create(r.anchor(w.Kube).With("metadata: {finalizers: [example.com/teardown]}"))
	c := w.Track(tc.With("spec: {target: {kubeconfigSecretRef: {name: %s}}}", w.Create(w.KubeconfigSecret(world.Name(), w.Config)).GetName()))
	c.Anchor, p.guarded = anchor, true
	c.AwaitCondition(v1alpha1.ConditionGuarded, true, "")
	return c
}

// checkOrigins holds the inventory against the true creators.
func (r recorded) checkOrigins(c *world.Cluster, p *player) {
	alive := slices.DeleteFunc(slices.Clone(p.births), func(b birth) bool { return !p.Alive(b.object) })
	assert.EventuallyWithT(c.T, func(t *assert.CollectT) {
		rows := c.ByUID("objects")
		for _, b := range alive {
			row := rows[b.UID()]
			ours := row.Origin == string(model.Created) || row.Origin == string(model.Derived)
			reason, stays := r.stays[b.GetKind()]
			assert.Equal(t, slices.Contains(r.system, b.manager) && (!stays || reason != ""), ours, "%s made %s: %+v", b.manager, b, row)
		}
	}, 20*time.Second, 200*time.Millisecond)
}

// checkEnd expects what others made to live, and what the system made to have gone or to be in the receipt.
func (r recorded) checkEnd(c *world.Cluster, p *player) {
	receipt := c.ByUID("receipt")
	for _, b := range p.births {
		reason, stays := r.stays[b.GetKind()]
		switch {
		case slices.Contains(p.deleted, b.String()):
			p.AwaitGone(b.object)
		case !slices.Contains(r.system, b.manager):
			assert.True(c.T, p.Alive(b.object), "%s, which %s made, was deleted", b, b.manager)
		case stays && receipt[b.UID()].Outcome != string(model.OutcomeGone):
			assert.True(c.T, p.Alive(b.object), b.String())
			assert.Equal(c.T, string(reason), receipt[b.UID()].Reason, b.String())
		default:
			p.AwaitGone(b.object)
		}
	}
}
