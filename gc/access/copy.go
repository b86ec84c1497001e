package access

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/owned"
	"inventoryd.dev/inventoryd/model"
)

// The annotations of a copy: the Secret that it stands in for, and the address that the anchor gave.
const (
	originalAnnotation = "inventoryd.dev/copy-of-secret"
	serverAnnotation   = "inventoryd.dev/server"
)

// CopyOf names the Secret that holds the copy of a cluster's credential. Only a cluster in inventoryd's own namespace has one.
func CopyOf(cluster model.Key) model.Ref {
	readable := strings.TrimRight(fmt.Sprintf("%.200s", v1alpha1.AppName+"-credential."+cluster.Name), ".-")
	return model.Secret.Named(cluster.Namespace, fmt.Sprintf("%s.%.4x", readable, sha256.Sum256([]byte(cluster.Name))))
}

// MayCopy tells whether a copy may be kept. A tenant's would outlive the grant that it was read under.
func (g *Grants) MayCopy() bool { return g.Trusted() && !g.broker.ObserveOnly }

// fallBackOnCopy serves a target whose Secret went before this process had read it.
func (g *Grants) fallBackOnCopy(ctx context.Context) {
	c := g.target
	if c == nil || !c.absent || len(c.keys) > 0 || !g.Trusted() || g.noCopy {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	name := CopyOf(g.cluster)
	secret, err := g.broker.Home.Typed().CoreV1().Secrets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	switch {
	case kube.Absent(err):
		g.noCopy = true
	case err != nil:
		c.stale, c.absent, g.poll = fmt.Errorf("%w, and its copy %s cannot be read: %s", c.stale, name, err.Error()), false, true
	case secret.Annotations[originalAnnotation] == c.name.String() && c.take(secret) == nil:
		c.copied = true
		if c.token {
			c.server = secret.Annotations[serverAnnotation]
		}
	}
}

// KeepCopy makes the copy fit the target's credential, which has to be usable. Kubernetes
// deletes it with the TrackedCluster, should that go while no daemon runs.
func (g *Grants) KeepCopy(ctx context.Context, tc *v1alpha1.TrackedCluster) error {
	c, name := g.target, CopyOf(g.cluster)
	g.noCopy, g.madeCopy = false, true
	blank := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name, Labels: owned.Labels(name.Namespace)}}
	_, err := owned.Ensure(ctx, g.broker.Home.Typed().CoreV1().Secrets(name.Namespace), blank, func(s *corev1.Secret) {
		s.Data = c.data
		s.OwnerReferences = []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind, Name: tc.Name, UID: tc.UID}}
		metav1.SetMetaDataAnnotation(&s.ObjectMeta, originalAnnotation, c.name.String())
		if c.server != "" {
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, serverAnnotation, c.server)
		}
	})
	if err != nil {
		return fmt.Errorf("keep a copy in %s: %w", name, err)
	}
	return nil
}

// EraseCopy makes a request only while there may be one.
func (g *Grants) EraseCopy(ctx context.Context, spec *v1alpha1.Spec) error {
	if !g.Trusted() || g.noCopy || (!g.madeCopy && !spec.Remote()) {
		return nil
	}
	name := CopyOf(g.cluster)
	err := owned.DeleteIn(ctx, g.broker.Home, owned.Secret, name.Namespace, name.Name)
	// An identity that may not touch it has made none.
	if err != nil && (g.madeCopy || !kube.Denied(err)) {
		return fmt.Errorf("erase the copy of the credential: %w", err)
	}
	g.noCopy = true
	return nil
}
