package removal

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestWhatAPlatformPutsInEveryNamespaceKeepsNone(t *testing.T) {
	c, _ := start(t, "removal: {ignoreInNamespace: [{kind: secrets, name: 'pull-*'}]}")
	meshed, faked := c.One(world.Namespace(world.Name())), c.One(world.Namespace(world.Name()))
	c.CreateAs("pilot-discovery", world.ConfigMap(meshed.GetName(), "istio-ca-root-cert"))
	c.Create(secret(meshed.GetName(), "pull-secret"))
	c.Create(world.ConfigMap(faked.GetName(), "istio-ca-root-cert"))
	c.Remove()
	c.AwaitGone(meshed)
	assertLeft(c, faked, model.ReasonSharedNamespace, "istio-ca-root-cert")
}

func TestAnIssuedSecretGoesWithItsCertificate(t *testing.T) {
	c, ns := start(t, "")
	c.Create(world.CRD("cert-manager.io", "v1", "Certificate", "Namespaced"))
	c.One(world.Make("cert-manager.io/v1", "Certificate", ns, "web").With("spec: {secretName: issued}"))
	const names = "metadata: {annotations: {cert-manager.io/certificate-name: web}}"
	issued, copied := c.CreateAs("cert-manager-certificates-issuing", secret(ns, "issued").With(names)), c.Create(secret(ns, "copied").With(names))
	c.Remove()
	c.AwaitGone(issued)
	c.AssertAlive(copied)
}

func TestPodsKeepTheirOriginWhenTheirSetIsMadeAgain(t *testing.T) {
	c, ns := start(t, "")
	set := world.Deployment(ns, "db", 1).With("kind: StatefulSet, spec: {serviceName: db}")
	c.One(set)
	pod := c.Await(world.Make("v1", "Pod", ns, "db-0"))
	c.AwaitRecorded(pod)
	require.NoError(t, c.Resource(set).Delete(t.Context(), "db", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)}))
	world.Until(t, "the first set to go", func() bool { return c.Get(set) == nil })
	c.One(set)
	world.Until(t, "the Pod's adoption", func() bool { return len(c.Get(pod).GetOwnerReferences()) == 1 })
	c.Remove()
	c.AwaitGone(pod)
}

func TestAnObjectKeepsItsOriginThroughARename(t *testing.T) {
	t.Parallel()
	w := world.New(t)
	old, renamed, living := w.Cluster("removal: {gracePeriod: 1h}"), w.Cluster(""), w.Cluster("")
	ns := w.NewNamespace()
	made, poached := old.One(world.ConfigMap(ns, "made")), living.One(world.ConfigMap(ns, "poached"))
	w.Delete(old.Anchor)
	old.AwaitPhase(model.Scheduled)
	renamed.Adopt(made)
	renamed.Adopt(poached)
	renamed.Remove()
	w.AwaitGone(made)
	assertLeft(renamed, poached, model.ReasonAdopted, "")
}
