package faults

import (
	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// scene is a protected cluster among other people's objects.
type scene struct {
	*world.Cluster
	goes, stay []*world.Object
	parent     *world.Object
	handedOver *world.Object
}

func secret(namespace, name string) *world.Object {
	return world.Make("v1", "Secret", namespace, name).With("stringData: {key: value}")
}

func newScene(w *world.World, name string) *scene {
	shared, own := w.Create(world.Namespace(name)).GetName(), name+"-own"
	anchor := w.Create(world.ConfigMap(shared, name))
	c := w.Track(world.TrackedCluster(world.Home, name).With(
		"metadata: {labels: {%s: %s}}, spec: {anchors: [{apiVersion: v1, kind: ConfigMap, namespace: %[2]s, name: %[2]s}], removal: {protect: true}}", v1alpha1.ShardLabel, name))
	c.AwaitPhase(model.Active)
	s := &scene{Cluster: c, parent: c.One(world.ConfigMap(shared, "parent")), handedOver: c.One(world.Deployment(shared, "handed-over", 0))}
	s.goes = append(c.Install(
		world.PriorityClass(name, 1), world.RBAC("ClusterRole", "", name), world.Namespace(own), world.ConfigMap(own, "inside"),
		world.Deployment(shared, "ours", 1), secret(shared, "unused"), world.ConfigMap(shared, "owned").OwnedBy(anchor),
	), s.parent, anchor)
	s.stay = append(c.Install(
		secret(shared, "mounted"), secret(shared, "pull"), world.Claim(shared, "data").OwnedBy(anchor),
		world.Make("v1", "ServiceAccount", shared, "runner").With("imagePullSecrets: [{name: pull}]"),
	), s.handedOver, c.Adopt(w.Create(world.ConfigMap(shared, "adopted"))))
	return s
}

// addLateComers makes the reasons to stay that only a fresh read shows, if a watch has broken.
func (s *scene) addLateComers() {
	s.Patch("argocd-controller", s.handedOver, `metadata: {annotations: {argocd.argoproj.io/tracking-id: "shop:apps/Deployment:x/y"}}`)
	s.stay = append(s.stay,
		s.Create(world.Deployment(s.Name, "theirs", 0).With("spec: {paused: true, template: {spec: {serviceAccountName: runner, volumes: [{name: v, secret: {secretName: mounted}}]}}}")),
		s.Create(world.RBAC("Role", s.Name, "kept").OwnedBy(s.parent).With(world.KeepMarker)))
}
