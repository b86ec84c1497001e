package lifecycle

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// grants are the credentials that a cluster acts with.
type grants struct {
	// identity is the one on inventoryd's own API server.
	identity        *kube.Conn
	releaseIdentity func()
	account         *watched
	target, source  *credential
	// targetErr and sourceErr say why there is no credential, not even from memory.
	targetErr, sourceErr error
}

// watched is a Secret or ServiceAccount that is followed for changes.
type watched struct {
	name model.Ref
	*follow
}

func (r *runner) watch(name model.Ref) *watched {
	return &watched{name, r.follow(r.Home, observe.Selection{Ref: name}, func(m *model.Meta, _ bool) {
		if m != nil && !r.trusted() && !m.Has(granted) {
			r.interrupt()
		}
		r.poke()
	})}
}

var granted = model.Annotation(v1alpha1.CredentialAnnotation, "true")

// trusted is true in inventoryd's own namespace, which only its operators may write to.
func (r *runner) trusted() bool { return r.key.Namespace == r.Namespace }

func notGranted(format string, args ...any) error {
	return &problem{"NotGranted", fmt.Sprintf(format, args...)}
}

func (r *runner) needsAnnotation(name model.Ref) error {
	return notGranted(`%s must exist and carry the annotation %s: "true"`, name, v1alpha1.CredentialAnnotation)
}

// checkGrants loads the credentials that the spec names.
func (r *runner) checkGrants(ctx context.Context) error {
	if err := r.checkReach(); err != nil {
		r.dropGrants()
		return err
	}
	if err := r.loadIdentity(ctx); err != nil {
		return err
	}
	var target, source *secretSpec
	if t := r.spec.Target; r.spec.Remote() {
		target = &secretSpec{ref: cmp.Or(t.KubeconfigSecretRef, t.TokenSecretRef), token: t.KubeconfigSecretRef == nil}
	}
	if s := r.spec.Sync; s != nil {
		if s.Source.KubeconfigSecretRef == nil {
			return &problem{"InvalidSpec", "sync.source needs a kubeconfigSecretRef"}
		}
		source = &secretSpec{ref: s.Source.KubeconfigSecretRef}
	}
	var err error
	if r.targetErr, err = r.loadSecret(ctx, &r.target, target); err != nil {
		return err
	}
	if r.sourceErr, err = r.loadSecret(ctx, &r.source, source); err != nil || source == nil {
		return err
	}
	r.sourceErr = cmp.Or(r.sourceErr, r.source.dial(&r.pool, r.spec.Sync.Source.Server))
	return nil
}

// checkReach refuses a tenant's spec that points out of its namespace.
func (r *runner) checkReach() error {
	spec := &r.spec
	if t := spec.Target; t != nil && !spec.Remote() && (t.Server != "" || t.ServerFromAnchor != "") {
		return &problem{"InvalidSpec", "target.server needs a kubeconfigSecretRef or a tokenSecretRef"}
	}
	if r.trusted() {
		return nil
	}
	if spec.ServiceAccountName == "" {
		return notGranted("outside %s, a TrackedCluster must set serviceAccountName", r.Namespace)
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
		if n[1] != "" && n[1] != r.key.Namespace {
			return notGranted("%s points into %s, which only a TrackedCluster in %s may", n[0], n[1], r.Namespace)
		}
	}
	return nil
}

func (r *runner) loadIdentity(ctx context.Context) (err error) {
	name := model.ServiceAccount.Named(r.key.Namespace, r.spec.ServiceAccountName)
	if r.account != nil && r.account.name != name {
		r.dropIdentity()
	}
	if name.Name == "" {
		r.identity = r.Home
		return nil
	}
	if r.account == nil {
		r.account, r.identity = &watched{name: name}, nil
		if !r.trusted() {
			r.account = r.watch(name)
		}
	}
	if !r.trusted() {
		if _, watching := r.account.objects(); !watching {
			r.retry()
		}
		ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
		defer cancel()
		account, err := r.Home.Metadata.Resource(kube.ServiceAccounts).Namespace(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if kube.Absent(err) || (err == nil && account.Annotations[v1alpha1.CredentialAnnotation] != "true") {
			return r.needsAnnotation(name)
		} else if err != nil {
			return fmt.Errorf("read %s: %w", name, err)
		}
	}
	if r.identity == nil {
		r.identity, r.releaseIdentity, err = r.pool.Get(name.String(), func() (*kube.Conn, error) { return r.Home.As(name.Namespace, name.Name) })
	}
	return err
}

func (r *runner) dropIdentity() {
	if r.account != nil {
		r.account.close()
	}
	if r.releaseIdentity != nil {
		r.releaseIdentity()
	}
	r.identity, r.releaseIdentity, r.account = nil, nil, nil
}

func (r *runner) dropGrants() {
	r.dropIdentity()
	r.target.drop()
	r.source.drop()
	r.grants = grants{}
}
