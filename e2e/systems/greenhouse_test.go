package systems

import (
	"testing"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func greenhouseAnchor(k *world.Kube, organization, name string) *object {
	return custom(k, "greenhouse.sap", "v1alpha1", "Cluster", organization, name)
}

// The member has one ClusterRoleBinding greenhouse, so these take turns.
func TestGreenhouse(t *testing.T) {
	t.Parallel()
	onboard := func(t *testing.T, organization string) (c *world.Cluster, made []*object) {
		w, m := world.New(t), member(t)
		account := world.Make("v1", "ServiceAccount", organization, "greenhouse")
		binding := m.CreateAs("greenhouse", world.Binding("", "greenhouse", everything("cluster-admin"), account))
		account = m.CreateAs("greenhouse", account.OwnedBy(binding))

		// The user's own kubeconfig has expired, which leaves Greenhouse's token.
		expired := m.ConfigFor(account)
		expired.BearerToken = "expired"
		anchor := w.Create(greenhouseAnchor(w.Kube, organization, "dev"))
		w.Create(world.Make("v1", "Secret", organization, "dev").OwnedBy(anchor).With("stringData: {kubeconfig: %q, greenhousekubeconfig: %q}",
			w.KubeconfigSecret("", expired).Field("stringData", "value"), w.KubeconfigSecret("", m.ConfigFor(account)).Field("stringData", "value")))
		c = track(w, "greenhouse", anchor, "")
		c.Target = m
		c.AwaitCondition(v1alpha1.ConditionCredentialAtRisk, true, "")
		return c, []*object{binding, account}
	}

	t.Run("off-boarding leaves nothing", func(t *testing.T) {
		m, organization := member(t), world.New(t).NewNamespace()
		namespace := m.CreateAs("greenhouse", world.Namespace(organization))
		c, made := onboard(t, organization)
		role := labelled(everything("greenhouse:viewer"), "greenhouse.sap/role", "viewer")
		team := world.Make("v1", "ServiceAccount", "default", "team")
		made = append(made, createAll(m, "greenhouse", role,
			labelled(world.Binding("", "greenhouse:team", role, team), "greenhouse.sap/rolebinding", "team"),
			labelled(world.Binding(m.NewNamespace(), "greenhouse:team", role, team), "greenhouse.sap/rolebinding", "team"))...)
		handMade := m.Create(everything("greenhouse:by-hand"))
		c.Remove()
		m.AwaitGone(append(made, namespace)...)
		m.AssertAlive(handMade)
		c.Delete(c.Tracked)
	})

	t.Run("a namespace that on-boarding found stays", func(t *testing.T) {
		organization := world.New(t).NewNamespace()
		namespace := member(t).Create(world.Namespace(organization))
		c, made := onboard(t, organization)
		c.Remove()
		c.Target.AwaitGone(made...)
		c.Target.AssertAlive(namespace)
		if reason := model.Reason(c.Row("receipt", namespace).Reason); reason != model.ReasonAdopted && reason != model.ReasonUnproven {
			t.Errorf("the namespace stayed as %q", reason)
		}
	})
}
