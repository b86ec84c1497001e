package undo

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

const (
	keySize = 32
	// keyField is where the Secret has it.
	keyField = "key"
)

// Keys gives an archive its key.
type Keys interface {
	// Key returns the present one. If there is none it makes one, or returns nil unless create is set.
	Key(ctx context.Context, create bool) ([]byte, error)
}

// SecretKey keeps the key in a Secret. It follows that, so that nothing is
// sealed with a key that has been deleted and that a restart would lose.
type SecretKey struct {
	name     model.Ref
	secrets  typedcorev1.SecretInterface
	informer cache.SharedIndexInformer
	// creating lets one caller at a time go to the API server.
	creating sync.Mutex
}

// NewSecretKey makes no request.
func NewSecretKey(home *kube.Conn, namespace, shard string) *SecretKey {
	k := &SecretKey{name: model.Secret.Named(namespace, v1alpha1.ShardName(shard)+"-undo"), secrets: home.Typed().CoreV1().Secrets(namespace)}
	k.informer = kube.NewInformer(kube.ListWatch(k.secrets, metav1.ListOptions{FieldSelector: kube.NameSelector(k.name.Name)}), &corev1.Secret{}, nil)
	return k
}

// Run follows the Secret until ctx ends.
func (k *SecretKey) Run(ctx context.Context) error {
	k.informer.RunWithContext(ctx)
	return nil
}

// Key is that of Keys.
func (k *SecretKey) Key(ctx context.Context, create bool) ([]byte, error) {
	secret, err := k.secret(ctx, create)
	switch {
	case kube.Absent(err) && !create:
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("the key for undo, %s, is not to be had: %w", k.name, err)
	case len(secret.Data[keyField]) != keySize:
		return nil, fmt.Errorf("the key for undo, %s, needs %d random bytes under %q: put the right one back, or delete it to have a new one made", k.name, keySize, keyField)
	}
	return secret.Data[keyField], nil
}

func (k *SecretKey) secret(ctx context.Context, create bool) (*corev1.Secret, error) {
	k.creating.Lock()
	defer k.creating.Unlock()
	if cached := k.informer.GetStore().List(); len(cached) > 0 {
		return cached[0].(*corev1.Secret), nil
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	secret, err := k.secrets.Get(ctx, k.name.Name, metav1.GetOptions{})
	if !kube.Absent(err) || !create {
		return secret, err
	}
	key := make([]byte, keySize)
	_, _ = rand.Read(key) // it never fails
	secret, err = k.secrets.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: k.name.Name, Labels: map[string]string{v1alpha1.NameLabel: v1alpha1.AppName}},
		Data:       map[string][]byte{keyField: key},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return k.secrets.Get(ctx, k.name.Name, metav1.GetOptions{})
	}
	return secret, err
}
