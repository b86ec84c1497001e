package systems

import (
	"encoding/base64"
	"testing"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

const guidesMember = "the guides' member"

// TestTheGuides types each page's commands, and expects the output that it shows. They name
// inventoryd's default namespace and shard, so they take turns on control planes of their own.
func TestTheGuides(t *testing.T) {
	t.Parallel()
	for _, guide := range []struct {
		name, page string
		prepare    func(*testing.T, *world.Kube) (standIns map[string]func())
	}{
		{"vcluster", "docs/vcluster.md", playVcluster},
		{"README", "README.md", func(_ *testing.T, k *world.Kube) map[string]func() {
			vclusterAnchor(k, k.NewNamespace(), "dev")
			return nil
		}},
		{"Karmada", "docs/karmada.md", playKarmada},
	} {
		t.Run(guide.name, func(t *testing.T) {
			k := world.Shared(t, "guides")
			newReader(t, k, world.Shared(t, guidesMember), guide.prepare(t, k)).follow(guide.page)
			k.Delete(k.List(world.Make(v1alpha1.GroupVersion.String(), v1alpha1.Kind, world.Home, ""), "")...)
		})
	}
}

func playVcluster(t *testing.T, k *world.Kube) map[string]func() {
	p := newPlayer(t, k, "vcluster-helm-uninstall")
	p.playStep()
	return map[string]func(){
		"helm install dev loft/vcluster -n team-a --create-namespace --set sync.toHost.priorityClasses.enabled=true": p.playStep,
		"helm uninstall dev -n team-a": p.playStep,
	}
}

// playKarmada does to the member what the recording shows of karmadactl.
func playKarmada(t *testing.T, k *world.Kube) map[string]func() {
	if !k.HasPolicies() {
		t.Skip(world.NoPolicies)
	}
	m := world.Shared(t, guidesMember)
	p, anchor := newPlayer(t, m, "karmada-unjoin"), karmadaAnchor(k, "member1")
	karmadactl := func(verb string) {
		for _, w := range p.writes {
			if w.Manager == "karmadactl" && w.Verb == verb {
				p.play(w)
			}
		}
	}
	ledger := world.Deployment("default", "ledger", 1)
	return map[string]func(){
		"karmadactl join member1 --cluster-kubeconfig member.config": func() {
			karmadactl("create")
			k.Create(world.Namespace(karmadaNamespace))
			config := m.ConfigFor(world.Make("v1", "ServiceAccount", karmadaNamespace, "karmada-member1"))
			anchor = k.Create(anchor.With("metadata: {finalizers: [karmada.io/cluster-controller]}, spec: {apiEndpoint: %q}", config.Host))
			k.Create(world.Make("v1", "Secret", karmadaNamespace, "member1").OwnedBy(anchor).With("data: {token: %q, caBundle: %q}",
				base64.StdEncoding.EncodeToString([]byte(config.BearerToken)), base64.StdEncoding.EncodeToString(config.CAData)))
		},
		"karmadactl promote deployment ledger -n default -C member1 --cluster-kubeconfig member.config": func() {
			m.Patch(karmadaPush, m.Get(ledger), "%s", karmadaMarkers("member1"))
		},
		"karmadactl unjoin member1 --cluster-kubeconfig member.config": func() {
			k.Delete(anchor)
			world.Until(t, "the marker to go", func() bool { return m.Get(ledger).GetLabels()["karmada.io/managed"] == "" })
			k.Patch(world.Stranger, anchor, "metadata: {finalizers: null}")
			karmadactl("delete")
		},
	}
}
