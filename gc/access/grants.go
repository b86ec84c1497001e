// Package access gives a cluster the credentials that were granted to it, and
// checks which server they lead to. It writes nothing but the copy of a credential
// that would go with its cluster's anchors, to a Secret of inventoryd's namespace.
package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// Broker is what the grants of all clusters share.
type Broker struct {
	// Home is inventoryd's own identity on its own API server.
	Home *kube.Conn
	// Namespace is inventoryd's own. Namespaces, if any, are the only ones in which Home has rights.
	Namespace  string
	Namespaces []string
	// ObserveOnly refuses every tenant, whose identity would have to be impersonated.
	ObserveOnly bool

	pool      kube.Pool
	informers informers
}

// Grants are the credentials that one cluster acts with. One goroutine uses them.
type Grants struct {
	broker   *Broker
	cluster  model.Key
	onChange func(withdrawn bool)

	// identity is the one on inventoryd's own API server.
	identity        *kube.Conn
	releaseIdentity func()
	account         model.Ref
	accountFollower *follower
	target, source  *credential
	poll            bool
	// noCopy is true once the target's credential is known to have no copy, and madeCopy once it has had one.
	noCopy, madeCopy bool
}

// For returns a cluster's grants, still empty. onChange follows a change to a
// credential, and may not block. If it is nil, nothing is watched.
func (b *Broker) For(cluster model.Key, onChange func(withdrawn bool)) *Grants {
	return &Grants{broker: b, cluster: cluster, onChange: onChange}
}

// Refusal says why a spec is not acted on.
type Refusal struct {
	// Reason is that of the condition Ready.
	Reason, Message string
}

// The reasons.
const (
	InvalidSpec = "InvalidSpec"
	NotGranted  = "NotGranted"
	ObserveOnly = "ObserveOnly"
)

func (r *Refusal) Error() string { return r.Message }

func notGranted(format string, args ...any) error {
	return &Refusal{NotGranted, fmt.Sprintf(format, args...)}
}

func needsAnnotation(name model.Ref) error {
	return notGranted(`%s must exist and carry the annotation %s: "true"`, name, v1alpha1.CredentialAnnotation)
}

func isGranted(o metav1.Object) bool {
	return o.GetAnnotations()[v1alpha1.CredentialAnnotation] == "true"
}

// Trusted is true in inventoryd's own namespace, which only its operators may write to.
func (g *Grants) Trusted() bool { return g.cluster.Namespace == g.broker.Namespace }

// Identity returns the cluster's on inventoryd's own API server, or nil.
func (g *Grants) Identity() *kube.Conn { return g.identity }

// Poll tells whether, at the last load, a change to a credential could have gone unseen.
func (g *Grants) Poll() bool { return g.poll }

// Load reads the credentials that a spec names. An error that is a *Refusal will not pass by itself.
func (g *Grants) Load(ctx context.Context, spec *v1alpha1.Spec) error {
	if err := g.LoadIdentity(ctx, spec); err != nil {
		return err
	}
	var target, source *secretSpec
	if t := spec.Target; spec.Remote() {
		target = &secretSpec{ref: cmp.Or(t.KubeconfigSecretRef, t.TokenSecretRef), token: t.KubeconfigSecretRef == nil}
	}
	if s := spec.Sync; s != nil {
		if s.Source.KubeconfigSecretRef == nil {
			return &Refusal{InvalidSpec, "sync.source needs a kubeconfigSecretRef"}
		}
		source = &secretSpec{ref: s.Source.KubeconfigSecretRef}
	}
	var targetErr, sourceErr error
	g.target, targetErr = g.loadSecret(ctx, g.target, target)
	g.fallBackOnCopy(ctx)
	g.source, sourceErr = g.loadSecret(ctx, g.source, source)
	return cmp.Or(targetErr, sourceErr)
}

// LoadIdentity is Load for the identity on inventoryd's own API server alone.
func (g *Grants) LoadIdentity(ctx context.Context, spec *v1alpha1.Spec) (err error) {
	g.poll = false
	if err := g.CheckReach(spec); err != nil {
		g.Close()
		return err
	}
	if g.broker.ObserveOnly && !g.Trusted() {
		g.Close()
		return &Refusal{ObserveOnly, "inventoryd only observes, and impersonates no ServiceAccount: until then it follows only the TrackedClusters in " + g.broker.Namespace}
	}
	name := model.ServiceAccount.Named(g.cluster.Namespace, spec.ServiceAccountName)
	if g.account != name {
		g.dropIdentity()
		g.account = name
	}
	if name.Name == "" {
		g.identity = g.broker.Home
		return nil
	}
	if !g.Trusted() {
		if err := g.checkAccount(ctx); err != nil {
			return err
		}
	}
	if g.identity == nil {
		g.identity, g.releaseIdentity, err = g.broker.pool.Get(name.String(), func() (*kube.Conn, error) { return g.broker.Home.As(name.Namespace, name.Name) })
	}
	return err
}

func (g *Grants) checkAccount(ctx context.Context) error {
	if g.accountFollower == nil {
		g.accountFollower = g.follow(kube.ServiceAccounts, g.account)
	}
	g.poll = !g.accountFollower.watching()
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	account, err := g.broker.Home.Metadata.Resource(kube.ServiceAccounts).Namespace(g.account.Namespace).Get(ctx, g.account.Name, metav1.GetOptions{})
	switch {
	case kube.Absent(err) || (err == nil && !isGranted(account)):
		return needsAnnotation(g.account)
	case err != nil:
		return fmt.Errorf("read %s: %w", g.account, err)
	}
	return nil
}

// CheckReach refuses a tenant's spec that points out of its namespace.
func (g *Grants) CheckReach(spec *v1alpha1.Spec) error {
	if t := spec.Target; t != nil && !spec.Remote() && (t.Server != "" || t.ServerFromAnchor != "") {
		return &Refusal{InvalidSpec, "target.server needs a kubeconfigSecretRef or a tokenSecretRef"}
	}
	if g.Trusted() {
		return nil
	}
	if spec.ServiceAccountName == "" {
		return notGranted("outside %s, a TrackedCluster must set serviceAccountName", g.broker.Namespace)
	}
	var named [][2]string
	for _, anchor := range spec.Anchors {
		named = append(named, [2]string{"an anchor", anchor.Namespace})
	}
	for _, awaited := range spec.Policy().WaitFor {
		named = append(named, [2]string{"removal.waitFor", awaited.Namespace})
	}
	var refs []*v1alpha1.SecretRef
	if t := spec.Target; spec.Remote() {
		refs = append(refs, t.KubeconfigSecretRef, t.TokenSecretRef)
	} else {
		for _, namespace := range spec.Namespaces() {
			named = append(named, [2]string{"target.namespaces", namespace})
		}
	}
	if spec.Sync != nil {
		refs = append(refs, spec.Sync.Source.KubeconfigSecretRef)
	}
	for _, ref := range refs {
		if ref != nil {
			named = append(named, [2]string{"the Secret " + ref.Name, ref.Namespace})
		}
	}
	for _, n := range named {
		if n[1] != "" && n[1] != g.cluster.Namespace {
			return notGranted("%s points into %s, which only a TrackedCluster in %s may", n[0], n[1], g.broker.Namespace)
		}
	}
	return nil
}

// Source returns the connection to the built-in syncer's source, or nil if the spec has none.
func (g *Grants) Source(spec *v1alpha1.Spec) (*kube.Conn, error) {
	if g.source == nil || spec.Sync == nil {
		return nil, nil
	}
	conns, err := g.source.connections(&g.broker.pool, spec.Sync.Source.Server)
	if err != nil {
		return nil, err
	}
	return conns[0], nil
}

// Secret describes one that holds a credential.
type Secret struct {
	Name   model.Ref
	Owners []metav1.OwnerReference
	// Usable is true if there is a credential, if only from memory.
	Usable bool
	// Stale says why the Secret as it is now cannot be used.
	Stale error
	// Absent is true if it does not exist, and FromCopy if the credential is from inventoryd's copy of it.
	Absent, FromCopy bool
}

func (c *credential) describe() *Secret {
	if c == nil {
		return nil
	}
	return &Secret{Name: c.name, Owners: c.owners, Usable: len(c.keys) > 0, Stale: c.stale, Absent: c.absent, FromCopy: c.copied}
}

// TargetSecret returns nil for a target that has no credential of its own.
func (g *Grants) TargetSecret() *Secret { return g.target.describe() }

// Secrets returns the target's and the source's, as far as there are any.
func (g *Grants) Secrets() []*Secret {
	return slices.DeleteFunc([]*Secret{g.target.describe(), g.source.describe()}, func(s *Secret) bool { return s == nil })
}

// Lost tells whether an error shows that a cluster's own identity is gone, as when its namespace is being deleted.
func Lost(spec *v1alpha1.Spec, err error) bool {
	return spec.ServiceAccountName != "" && (kube.Denied(err) || errors.As(err, new(*Refusal)))
}

func (g *Grants) dropIdentity() {
	g.accountFollower.stop()
	if g.releaseIdentity != nil {
		g.releaseIdentity()
	}
	g.identity, g.releaseIdentity, g.account, g.accountFollower = nil, nil, model.Ref{}, nil
}

// Close gives every credential up. The grants can be loaded again.
func (g *Grants) Close() {
	g.dropIdentity()
	g.target.drop()
	g.source.drop()
	g.target, g.source, g.poll = nil, nil, false
}
