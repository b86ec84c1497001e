package lifecycle

import (
	"context"
	"encoding/json"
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

func (p *pass) choosePolicy(ctx context.Context, state model.ClusterState, spec *v1alpha1.Spec) (*v1alpha1.RemovalPolicy, phase.Policy) {
	if state.PolicyFixed && state.Policy == "" {
		return nil, phase.Policy{}
	}
	all, err := p.ctl.policies.All()
	var chosen *v1alpha1.RemovalPolicy
	switch {
	case err != nil:
	case state.PolicyFixed:
		i := slices.IndexFunc(all, func(known *v1alpha1.RemovalPolicy) bool { return known.Name == state.Policy })
		if i < 0 {
			doubt := fmt.Sprintf("the RemovalPolicy %s applied when the anchors went, and has been deleted: create it again, or run `inventoryd remove` to go on without it", state.Policy)
			return nil, phase.Policy{Doubt: doubt, Deleted: true}
		}
		chosen = all[i]
	case len(all) > 0:
		chosen, err = p.matchPolicy(ctx, all, state, spec)
	}
	switch {
	case err != nil:
		p.retry()
		return nil, phase.Policy{Doubt: err.Error()}
	case chosen == nil:
		return nil, phase.Policy{}
	}
	return chosen, phase.Policy{Name: chosen.Name}
}

func (p *pass) matchPolicy(ctx context.Context, all []*v1alpha1.RemovalPolicy, state model.ClusterState, spec *v1alpha1.Spec) (*v1alpha1.RemovalPolicy, error) {
	c := policy.Cluster{Earlier: state.Policy}
	if spec.Preset != nil {
		c.Preset = spec.Preset.Name
	}
	if len(spec.Anchors) > 0 {
		reader := p.anchorReader()
		reader.Specs = spec.Anchors
		first, err := reader.Resolve(ctx, 0, time.Hour)
		if err != nil {
			return nil, fmt.Errorf("learn the first anchor's namespace, by which a RemovalPolicy may choose: %w", err)
		}
		c.Namespace = first.Namespace
		if first.Kind != nil && first.Kind.GroupKind == model.Namespace {
			c.Namespace = first.Name
		}
	}
	read := sync.OnceValues(func() (*metav1.PartialObjectMetadata, error) { return p.readNamespace(ctx, c.Namespace) })
	c.Labels = func() (labels.Set, bool, error) {
		namespace, err := read()
		switch {
		case kube.Absent(err):
			return nil, false, nil
		case err != nil:
			return nil, false, err
		}
		return namespace.Labels, true, nil
	}
	return policy.Choose(all, c)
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
