package systems

import (
	"encoding/base64"
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

const (
	karmadaNamespace = "karmada-cluster"
	karmadaPush      = "karmada-controller-manager"
)

func karmadaMarkers(cluster string) string {
	return `metadata: {labels: {karmada.io/managed: "true"}, annotations: {work.karmada.io/namespace: karmada-es-` + cluster +
		", work.karmada.io/conflict-resolution: overwrite}}"
}

func karmadaAnchor(k *world.Kube, name string) *object {
	return custom(k, "cluster.karmada.io", "v1alpha1", "Cluster", "", name)
}

func TestKarmada(t *testing.T) {
	w, m, name := parallel(t), member(t), world.Name()
	system := func(o *object) *object { return labelled(o, "karmada.io/system", "true") }
	account, role := system(world.Make("v1", "ServiceAccount", karmadaNamespace, "karmada-"+name)), system(everything(karmadaPush+":karmada-"+name))
	joined := createAll(m, "karmadactl", system(world.Namespace(karmadaNamespace)), account, role,
		system(world.Binding("", role.GetName(), role, account)),
		system(world.Make("v1", "ServiceAccount", karmadaNamespace, "karmada-impersonator")),
		system(secret(karmadaNamespace, account.GetName())))

	config := m.ConfigFor(account)
	ensure(w.Kube, world.Namespace(karmadaNamespace))
	anchor := w.Create(karmadaAnchor(w.Kube, name).With("spec: {apiEndpoint: %q, secretRef: {namespace: %s, name: %s}}", config.Host, karmadaNamespace, name))
	credential := w.Create(world.Make("v1", "Secret", karmadaNamespace, name).OwnedBy(anchor).With("data: {token: %q, caBundle: %q}",
		base64.StdEncoding.EncodeToString([]byte(config.BearerToken)), base64.StdEncoding.EncodeToString(config.CAData)))

	ns, markers := m.NewNamespace(), karmadaMarkers(name)
	promotedEarlier := m.Patch(karmadaPush, m.Create(world.ConfigMap(ns, "promoted-earlier")), "%s", markers)
	c := track(w, "karmada", anchor, "")
	c.Target = m
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionCredentialAtRisk, true, "").Message, "spec.target")

	promoted := m.Patch(karmadaPush, m.Create(world.Deployment(ns, "coredns", 1)), "%s", markers)
	propagated := createAll(m, karmadaPush, world.Deployment(ns, "web", 1).With("%s", markers), everything(world.Name()).With("%s", markers))
	preserved := m.CreateAs(karmadaPush, world.ConfigMap(ns, "preserved").With("%s", markers))
	otherMembers := m.CreateAs(karmadaPush, world.ConfigMap(ns, "other").With("%s", karmadaMarkers(name+"0")))
	c.AwaitRecorded(append(propagated, promoted, preserved)...)
	m.Patch(karmadaPush, preserved, "metadata: {labels: null, annotations: null}")

	// The credential goes with the anchor, and the removal outlasts it.
	w.Patch(world.Stranger, c.Tracked, "metadata: {annotations: {hold.inventoryd.dev/test: wait}}")
	w.Delete(anchor)
	w.AwaitGone(credential)
	c.AwaitPhase(model.Blocked)
	w.Patch(world.Stranger, c.Tracked, "metadata: {annotations: null}")
	c.AwaitPhase(model.Removed)
	m.AwaitGone(append(propagated, joined...)...)
	assertKept(c, model.ReasonAdopted, promoted, promotedEarlier)
	assertKept(c, model.ReasonReleased, preserved)
	m.AssertAlive(append(m.List(world.Make("apps/v1", "ReplicaSet", ns, ""), "app=coredns"), otherMembers)...)
}
