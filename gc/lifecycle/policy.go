package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/gc/policy"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// resolve returns the spec in force: the TrackedCluster's own, its policy's and its preset's.
func (p *pass) resolve(ctx context.Context, tc *v1alpha1.TrackedCluster) (v1alpha1.Spec, error) {
	spec, err := preset.Resolve(tc)
	if err != nil {
		return spec, err
	}
	state, o := p.journal.state, &p.orders
	if p.beginsAnew() {
		state = model.ClusterState{}
	}
	o.policy, p.seen.Policy = p.choosePolicy(ctx, state, &spec)
	switch {
	case o.policy != nil:
		return preset.Resolve(preset.WithPolicy(tc, o.policy.Spec.Removal))
	case p.seen.Policy.Doubt != "" && state.Policy != "":
		// What was last in force stays so, or a protected cluster would lose its protection meanwhile.
		var last v1alpha1.Spec
		_ = json.Unmarshal([]byte(state.LastSpec), &last) // with none, the defaults are in force
		return preset.Resolve(preset.WithPolicy(tc, last.Policy()))
	}
	return spec, nil
}

const goOnWithout = "or run `inventoryd remove` to go on with the settings that were last in force"

func (p *pass) choosePolicy(ctx context.Context, state model.ClusterState, spec *v1alpha1.Spec) (*v1alpha1.RemovalPolicy, phase.Policy) {
	if state.PolicyFixed && state.Policy == "" {
		return nil, phase.Policy{}
	}
	all, err := p.ctl.policies.All()
	if p.livePolicies != nil {
		all, err = p.livePolicies()
	}
	var chosen *v1alpha1.RemovalPolicy
	var seen phase.Policy
	switch {
	case err != nil:
	case state.PolicyFixed:
		i := slices.IndexFunc(all, func(known *v1alpha1.RemovalPolicy) bool { return known.Name == state.Policy })
		if i < 0 {
			doubt := fmt.Sprintf("the RemovalPolicy %s applied when the anchors went, and has been deleted: create it again, %s", state.Policy, goOnWithout)
			return nil, phase.Policy{Doubt: doubt, Lasting: true}
		}
		chosen = all[i]
	case len(all) > 0:
		chosen, seen.Selectors, err = p.matchPolicy(ctx, all, state, spec)
	}
	switch {
	case errors.Is(err, errLabelsLost):
		return nil, phase.Policy{Doubt: err.Error(), Lasting: true}
	case err != nil:
		p.retry()
		return nil, phase.Policy{Doubt: err.Error()}
	case chosen != nil:
		seen.Name = chosen.Name
	}
	return chosen, seen
}

var errLabelsLost = errors.New("the first anchor's namespace is not there to be held against its selector: change the policy, " + goOnWithout)

// matchPolicy also returns how each selector that it has tried came out.
func (p *pass) matchPolicy(
	ctx context.Context, all []*v1alpha1.RemovalPolicy, state model.ClusterState, spec *v1alpha1.Spec,
) (_ *v1alpha1.RemovalPolicy, tried map[string]bool, err error) {
	var c policy.Cluster
	if spec.Preset != nil {
		c.Preset = spec.Preset.Name
	}
	c.Namespace, err = p.firstNamespace(ctx, spec)
	if err != nil {
		return nil, nil, fmt.Errorf("learn the first anchor's namespace, by which a RemovalPolicy may choose: %w", err)
	}
	read := sync.OnceValues(func() (*metav1.PartialObjectMetadata, error) { return p.readNamespace(ctx, c.Namespace) })
	c.Selects = func(selector labels.Selector) (bool, error) {
		matches, known := state.Selectors[selector.String()]
		switch namespace, err := read(); {
		case err == nil:
			matches = selector.Matches(labels.Set(namespace.Labels))
		case !kube.Absent(err):
			return false, fmt.Errorf("the labels of the namespace %s cannot be read: %w", c.Namespace, err)
		case !known:
			return false, errLabelsLost
		}
		if tried == nil {
			tried = map[string]bool{}
		}
		tried[selector.String()] = matches
		return matches, nil
	}
	chosen, err := policy.Choose(all, c)
	return chosen, tried, err
}

// firstNamespace returns the first anchor's, or that anchor itself if it is one, or "".
func (p *pass) firstNamespace(ctx context.Context, spec *v1alpha1.Spec) (string, error) {
	if len(spec.Anchors) == 0 {
		return "", nil
	}
	reader := p.anchorReader()
	reader.Specs = spec.Anchors
	first, err := reader.Resolve(ctx, 0, time.Hour)
	if first.Kind != nil && first.Kind.GroupKind == model.Namespace {
		return first.Name, nil
	}
	return first.Namespace, err
}

// chooseLive comes before the choice of a policy is fixed, since the informer may lag. It resolves the spec again.
func (p *pass) chooseLive(ctx context.Context) error {
	p.livePolicies = sync.OnceValues(func() ([]*v1alpha1.RemovalPolicy, error) { return p.ctl.policies.Live(ctx) })
	return p.takeOrders(ctx, p.orders.tc)
}

// mayFixPolicy tells whether this pass may end with a removal scheduled or due, and the choice not fixed before.
func (p *pass) mayFixPolicy(commanded bool) bool {
	state := &p.journal.state
	vacated := state.Phase == model.Active && len(p.orders.spec.Anchors) > 0 && p.sighting.Err == nil && len(p.sighting.Live()) == 0
	return p.orders.tc != nil && p.orders.refusal == nil && !state.PolicyFixed && (vacated || commanded || state.UnderWay())
}

// readNamespace also has a change to it wake the cluster, where inventoryd may watch namespaces.
func (p *pass) readNamespace(ctx context.Context, name string) (*metav1.PartialObjectMetadata, error) {
	if o := &p.orders; o.namespace == nil && len(p.ctl.Namespaces) == 0 {
		inbox := &p.inbox
		o.namespace = p.ctl.home.Follow(observe.Selection{Ref: model.Namespace.Named("", name)}, func(observe.Change) { inbox.wake() })
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	return p.ctl.Home.Metadata.Resource(kube.Namespaces).Get(ctx, name, metav1.GetOptions{})
}

func (o *orders) stopFollowing() {
	if o.namespace != nil {
		o.namespace.Stop()
		o.namespace = nil
	}
}

// confirmPolicy reads live the policy that is in force, if there is one.
func confirmPolicy(ctx context.Context, policies *policy.Policies, known *v1alpha1.RemovalPolicy) error {
	stands, err := policies.Stands(ctx, known)
	if err == nil && !stands {
		return errOrdersChanged
	}
	return err
}
