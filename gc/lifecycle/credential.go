package lifecycle

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

type secretSpec struct {
	ref *v1alpha1.SecretRef
	// token is true for a token and a CA, and false for a kubeconfig.
	token bool
}

// credential is the last good content of a Secret. It lives in memory only. Nil has none.
type credential struct {
	*watched
	ref   v1alpha1.SecretRef
	token bool
	// keys holds the value of Key and then of FallbackKey, as far as they are usable.
	keys   [][]byte
	ca     []byte
	owners []metav1.OwnerReference
	// stale says why the Secret as it is now cannot be used.
	stale error

	// dialed is what conns were made of.
	dialed   string
	conns    []*kube.Conn
	releases []func()
}

// loadSecret reads a Secret into a slot. unusable says why the slot has no
// credential, and refusal that the cluster may not have it.
func (r *runner) loadSecret(ctx context.Context, slot **credential, spec *secretSpec) (unusable, refusal error) {
	if c := *slot; c != nil && (spec == nil || c.ref != *spec.ref || c.token != spec.token) {
		c.drop()
		*slot = nil
	}
	if spec == nil {
		return nil, nil
	}
	name := model.Secret.Named(cmp.Or(spec.ref.Namespace, r.key.Namespace), spec.ref.Name)
	if *slot == nil {
		*slot = &credential{watched: r.watch(name), ref: *spec.ref, token: spec.token}
	}
	c := *slot
	if _, watching := c.objects(); !watching {
		r.retry()
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	secret, err := r.Home.Typed().CoreV1().Secrets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	switch {
	case kube.Absent(err):
		c.stale = fmt.Errorf("%s does not exist", name)
	case err != nil:
		c.stale = fmt.Errorf("read %s: %w", name, err)
		r.retry()
	case !r.trusted() && secret.Annotations[v1alpha1.CredentialAnnotation] != "true":
		c.hangUp()
		c.keys, c.stale = nil, nil
		return nil, r.needsAnnotation(name)
	default:
		if c.owners, c.stale = secret.OwnerReferences, c.take(secret); c.stale != nil {
			c.stale = fmt.Errorf("%s: %w", name, c.stale)
		}
	}
	if len(c.keys) == 0 {
		return c.stale, nil
	}
	return nil, nil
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
			err = errors.New("it is missing or empty")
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
	if c.keys, c.ca = keys, nil; c.token {
		c.ca = slices.Concat(secret.Data["caBundle"], []byte("\n"), secret.Data[corev1.ServiceAccountRootCAKey])
	}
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
	} else if c.stale = cmp.Or(fault, c.stale); len(c.conns) == 0 {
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

func (c *credential) conn() *kube.Conn {
	if c == nil || len(c.conns) == 0 {
		return nil
	}
	return c.conns[0]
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
		c.close()
	}
}
