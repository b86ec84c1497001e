package plan

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/model"
)

func waves(in Input, objects ...*Object) (uids [][]string) {
	var last Wave
	for i, v := range ordered(in, objects...) {
		if i == 0 || v.Wave != last {
			uids = append(uids, nil)
		}
		uids[len(uids)-1], last = append(uids[len(uids)-1], v.UID), v.Wave
	}
	return uids
}

func finalized(o *Object, finalizer string) *Object {
	return o.with(func(o *Object) { o.Live.Finalizers = []string{finalizer} })
}

func TestARemovalNeverLocksItselfOut(t *testing.T) {
	operator := created(deployment, "ns", "operator")
	set := created(replicaSet, "ns", "set").derivedFrom(operator)
	got := waves(Input{Policy: Policy{DeleteCRDs: true, DeleteVolumes: true}},
		created(model.ServiceAccount, "home", "self").with(func(o *Object) { o.Access = true }), created(model.Namespace, "", "home"),
		created(model.CRD, "", "crd"), created(model.Namespace, "", "ns"),
		configMap("plain"), finalized(created(model.PersistentVolumeClaim, "ns", "claim"), "kubernetes.io/pvc-protection"),
		created(model.Pod, "ns", "pod").derivedFrom(set), set, operator,
		created(widget, "ns", "widget"), finalized(configMap("held"), "example.com/cleanup"),
		created(model.ValidatingWebhooks, "", "webhook"), created(model.APIService, "", "api"),
		created(widget, "ns", "served").with(func(o *Object) { o.Live.Kind.Aggregated = true }),
	)
	assert.Equal(t, [][]string{
		{"served"}, {"api", "webhook"}, {"held"}, {"widget"}, {"operator"}, {"set"}, {"pod"},
		{"plain", "claim"}, {"ns"}, {"crd"}, {"home", "self"},
	}, got)
}

func TestAParentMovesUpToLetAFinalizerRun(t *testing.T) {
	parent := configMap("parent")
	child := finalized(created(widget, "ns", "child"), "example.com/cleanup").derivedFrom(parent)
	assert.Equal(t, [][]string{{"parent"}, {"child"}, {"operator"}}, waves(Input{}, parent, child, created(deployment, "ns", "operator")))
}

func TestChildrenGoWithAParentThatGoesLast(t *testing.T) {
	self := created(model.ServiceAccount, "ns", "self").with(func(o *Object) { o.Access = true })
	agent := created(deployment, "ns", "agent").owns(self)
	namespace := created(model.Namespace, "", "other")
	got := waves(Input{}, self, agent, created(replicaSet, "ns", "set").derivedFrom(agent), namespace, created(model.Secret, "other", "kept up").derivedFrom(namespace))
	assert.Equal(t, [][]string{{"other"}, {"kept up"}, {"agent", "set", "self"}}, got)
}

func TestNoCascadeOvertakesTheOrder(t *testing.T) {
	for name, tc := range map[string]struct {
		dependent *Object
		orphan    bool
	}{
		"a namespace":          {created(model.Namespace, "", "o"), true},
		"an operator":          {created(deployment, "ns", "o"), true},
		"an operator's rights": {created(model.RoleBinding, "ns", "o"), true},
		"anything else":        {configMap("o"), false},
	} {
		between := configMap("between").owns(tc.dependent)
		owner := finalized(created(widget, "", "owner"), "example.com/cleanup").owns(between)
		assert.Equal(t, tc.orphan, judge(Input{}, owner, between, tc.dependent)["owner"].Orphan, name)
	}
}

func TestTheOwnerOfAnOperatorWaitsWithIt(t *testing.T) {
	operator := created(deployment, "ns", "operator")
	release := created(widget, "ns", "release").owns(operator)
	held := finalized(created(widget, "ns", "held"), "example.com/cleanup")
	assert.Equal(t, [][]string{{"held"}, {"operator", "release"}}, waves(Input{}, operator, release, held))
}

func TestAControllerOutlivesWhatWaitsForIt(t *testing.T) {
	balancer := finalized(created(model.Service, "ns", "balancer"), "service.kubernetes.io/load-balancer-cleanup")
	application, project := finalized(created(widget, "ns", "application"), "example.com/prune"), created(widget, "ns", "project")
	assert.Equal(t, [][]string{{"balancer", "application"}, {"project"}, {"controller"}},
		waves(Input{}, created(deployment, "ns", "controller"), project, balancer, application))
}

func TestACycleOfNeedsGoesAsOneWave(t *testing.T) {
	account, token := created(model.ServiceAccount, "ns", "account"), created(model.Secret, "ns", "token")
	mention(token.Live, account.Live)
	pod := created(model.Pod, "ns", "pod").needing(account.needing(token))
	assert.Equal(t, [][]string{{"pod"}, {"token", "account"}}, waves(Input{}, account, token, pod))
}

func TestWhatAFinalizerWaitsForGoesFirst(t *testing.T) {
	custom := func(kind, name string) *Object {
		return created(model.GroupKind{Group: "gateway.networking.k8s.io", Kind: kind}, "", name).with(func(o *Object) { o.Live.Kind.Builtin = false })
	}
	assert.Equal(t, [][]string{{"gateway"}, {"class"}}, waves(Input{}, finalized(custom("GatewayClass", "class"), "gateway-exists"), custom("Gateway", "gateway")))
}
