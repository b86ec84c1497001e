package model

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKindNames(t *testing.T) {
	deployments := &Kind{GroupKind: GroupKind{Group: "apps", Kind: "Deployment"}, Version: "v1", Resource: "deployments", Aliases: []string{"deploy"}}
	machines := &Kind{GroupKind: GroupKind{Group: "cluster.x-k8s.io", Kind: "Machine"}, Resource: "machines"}
	services := &Kind{GroupKind: Service, Resource: "services"}
	knative := &Kind{GroupKind: GroupKind{Group: "serving.knative.dev", Kind: "Service"}, Resource: "services", Shadowed: []string{"services", "service"}}
	for text, want := range map[string]*Kind{
		"deployments": deployments, "Deployment": deployments, "deploy": deployments, " DEPLOYMENTS.apps\n": deployments,
		"deployments.v1.apps": deployments, "apps/v1/Deployment": deployments, "apps/deployments": deployments, "*.apps": deployments,
		"machines": machines, "*.x-k8s.io": machines, "machine.v1beta1.cluster.x-k8s.io": machines,
		"services": services, "v1/Service": services, "services.v1": services, "services.serving.knative.dev": knative,
		"": nil, "deploymnets": nil, "deployments.batch": nil, "*.k8s.io": nil, "machines.x-k8s.io": nil,
	} {
		for _, kind := range []*Kind{deployments, machines, services, knative} {
			assert.Equal(t, kind == want, ParseKindName(text).Fits(kind), "%q and %s", text, kind.Plural())
		}
	}
}
