package install

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestObserveOnlyTakesTheMarksAndTheRightsAway(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	replacePod := func(observing bool) {
		world.Until(t, "the pod to be replaced", func() bool {
			_, pod := s.pod("daemon")
			return slices.Contains(pod.Spec.Containers[0].Args, "--observe-only") == observing
		})
	}
	s.install("--set=api.enabled=false,webhook.enabled=true")
	s.runPod()
	c := s.cluster("removal: {protect: true}")
	made := c.One(world.ConfigMap(s.namespace, "made"))

	s.runHook(s.helm(s.Kubeconfig, "upgrade", chart, "--reuse-values", "--set=observeOnly=true"))
	replacePod(true)
	s.runPod()
	for _, verb := range []string{"delete", "patch", "update", "impersonate"} {
		for _, resource := range []string{"configmaps", "serviceaccounts", "events", "priorityclasses.scheduling.k8s.io", "certificatesigningrequests.certificates.k8s.io"} {
			assert.False(t, s.may(s.account(), verb, resource, s.namespace, ""), "%s %s", verb, resource)
		}
	}
	s.Delete(c.Anchor)
	world.Until(t, "the leak", func() bool { return c.Row("objects", made).Reason == string(model.ReasonAwaitingApproval) })

	succeed(t, s.helm(s.Kubeconfig, "upgrade", chart, "--reuse-values", "--set=observeOnly=false"))
	replacePod(false)
	s.runPod()
	s.AssertAlive(made)
	s.Daemon.Post(c.Path+"/remove", nil)
	s.AwaitGone(made)
}
