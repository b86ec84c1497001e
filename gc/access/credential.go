package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

const caBundleKey = "caBundle"

type secretSpec struct {
	ref *v1alpha1.SecretRef
	// token is true for a token and a CA, and false for a kubeconfig.
	token bool
}

// credential is the last content that could be parsed of a Secret. Nil has none.
type credential struct {
	name     model.Ref
	follower *follower
	ref      v1alpha1.SecretRef
	token    bool
	// keys holds the value of Key and then of FallbackKey, as far as they are usable.
	keys   [][]byte
	ca     []byte
	owners []metav1.OwnerReference
	// stale says why the Secret as it is now cannot be used.
	stale error
	// absent is true if that is because it does not exist.
	absent bool
	// data is the part of the Secret that keys and ca were taken from.
	data map[string][]byte
	// copied is true if they were taken from inventoryd's copy.
	copied bool
	// server is the address that the anchor gave while the Secret was there.
	server string

	// dialed is what conns were made of.
	dialed   string
	conns    []*kube.Conn
	releases []func()
}

// loadSecret returns the credential for a spec, which is c if that is for the
// same one. An error means that the cluster may not have it.
func (g *Grants) loadSecret(ctx context.Context, c *credential, spec *secretSpec) (*credential, error) {
	if c != nil && (spec == nil || c.ref != *spec.ref || c.token != spec.token) {
		c.drop()
		c = nil
	}
	if spec == nil {
		return nil, nil
	}
	if c == nil {
		name := model.Secret.Named(cmp.Or(spec.ref.Namespace, g.cluster.Namespace), spec.ref.Name)
		c = &credential{name: name, follower: g.follow(kube.Secrets, name), ref: *spec.ref, token: spec.token}
	}
	g.poll = g.poll || !c.follower.watching()
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	secret, err := g.broker.Home.Typed().CoreV1().Secrets(c.name.Namespace).Get(ctx, c.name.Name, metav1.GetOptions{})
	c.absent = kube.Absent(err)
	switch {
	case c.absent:
		c.stale = fmt.Errorf("%s does not exist", c.name)
	case err != nil:
		c.stale, g.poll = fmt.Errorf("read %s: %w", c.name, err), true
	case !g.Trusted() && !isGranted(secret):
		c.hangUp()
		c.keys, c.stale = nil, nil
		return c, needsAnnotation(c.name)
	default:
		c.owners, c.stale = secret.OwnerReferences, nil
		if err := c.take(secret); err != nil {
			c.stale = fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return c, nil
}

// connections returns one for each usable key.
func (c *credential) connections(pool *kube.Pool, server string) ([]*kube.Conn, error) {
	if len(c.keys) == 0 {
		return nil, cmp.Or(c.stale, needsAnnotation(c.name))
	}
	if err := c.dial(pool, server); err != nil {
		return nil, err
	}
	return c.conns, nil
}

func (c *credential) take(secret *corev1.Secret) error {
	first := cmp.Or(c.ref.Key, "value")
	if c.token {
		first = cmp.Or(c.ref.Key, corev1.ServiceAccountTokenKey)
	}
	var keys [][]byte
	var fault error
	for _, key := range []string{first, c.ref.FallbackKey} {
		var err error
		if value := secret.Data[key]; len(value) == 0 {
			err = fmt.Errorf("it is missing or empty, and the Secret has the keys %q", slices.Sorted(maps.Keys(secret.Data)))
		} else if !c.token {
			_, err = kube.ConfigFromKubeconfig(value, "https://unused.invalid")
		}
		if err == nil {
			keys = append(keys, secret.Data[key])
		} else if fault == nil {
			fault = fmt.Errorf("key %s: %w", key, err)
		}
	}
	if len(keys) == 0 {
		return fault
	}
	c.keys, c.ca, c.copied = keys, nil, false
	used := []string{first, c.ref.FallbackKey}
	if c.token {
		c.ca = slices.Concat(secret.Data[caBundleKey], []byte("\n"), secret.Data[corev1.ServiceAccountRootCAKey])
		used = append(used, caBundleKey, corev1.ServiceAccountRootCAKey)
	}
	c.data = maps.Clone(secret.Data)
	maps.DeleteFunc(c.data, func(key string, _ []byte) bool { return !slices.Contains(used, key) })
	return nil
}

// dial makes conns fit the credential. Those who bring the same one share a connection.
func (c *credential) dial(pool *kube.Pool, server string) error {
	var fingerprints []string
	for _, key := range c.keys {
		fingerprints = append(fingerprints, fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%t %q %q %q", c.token, server, key, c.ca))))
	}
	all := fmt.Sprint(fingerprints)
	if all == c.dialed {
		return nil
	}
	var conns []*kube.Conn
	var releases []func()
	var fault error
	for i, key := range c.keys {
		conn, release, err := pool.Get(fingerprints[i], func() (*kube.Conn, error) {
			config, err := c.config(key, server)
			if err != nil {
				return nil, err
			}
			return kube.Connect(config)
		})
		if err != nil {
			fault = fmt.Errorf("%s: %w", c.name, err)
			continue
		}
		conns, releases = append(conns, conn), append(releases, release)
	}
	if len(conns) > 0 {
		c.hangUp()
		c.dialed, c.conns, c.releases = all, conns, releases
		return nil
	}
	c.stale = cmp.Or(fault, c.stale)
	if len(c.conns) == 0 {
		return c.stale
	}
	return nil
}

func (c *credential) config(key []byte, server string) (*rest.Config, error) {
	if c.token {
		return kube.ConfigFromToken(key, c.ca, server)
	}
	return kube.ConfigFromKubeconfig(key, server)
}

func (c *credential) hangUp() {
	for _, release := range c.releases {
		release()
	}
	c.dialed, c.conns, c.releases = "", nil, nil
}

func (c *credential) drop() {
	if c != nil {
		c.hangUp()
		c.follower.stop()
	}
}
