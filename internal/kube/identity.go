package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Timeout bounds a single read or write.
const Timeout = 10 * time.Second

// ErrOtherCluster means that another cluster answers in the target's place.
var ErrOtherCluster = errors.New("another cluster is in the target's place")

// Identify returns a server's identity, "namespace/uid": that of kube-system
// or, if that may not be read, of the first granted namespace that may.
func (c *Conn) Identify(ctx context.Context, granted []string) (string, error) {
	id, err := c.identity(ctx, metav1.NamespaceSystem)
	for _, namespace := range granted {
		if !Denied(err) && !Absent(err) {
			break
		}
		id, err = c.identity(ctx, namespace)
	}
	return id, err
}

// Verify checks that the server still has an identity.
func (c *Conn) Verify(ctx context.Context, id string) error {
	namespace, _, _ := strings.Cut(id, "/")
	found, err := c.identity(ctx, namespace)
	switch {
	case Absent(err):
		return fmt.Errorf("%w: it has no namespace %s", ErrOtherCluster, namespace)
	case err == nil && found != id:
		return fmt.Errorf("%w: it is %s, and %s is pinned", ErrOtherCluster, found, id)
	}
	return err
}

func (c *Conn) identity(ctx context.Context, namespace string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	ns, err := c.Metadata.Resource(Namespaces).Get(ctx, namespace, metav1.GetOptions{})
	if apierrors.IsUnauthorized(err) {
		return "", fmt.Errorf("identify the cluster at %s: %w; the server does not know this credential, which is wrong or has expired: replace it", c.Config.Host, err)
	} else if err != nil {
		return "", fmt.Errorf("identify the cluster at %s: %w", c.Config.Host, err)
	}
	return namespace + "/" + string(ns.UID), nil
}

// Date returns the time by the server's clock. It needs no right, since even a refusal has a date.
func (c *Conn) Date(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.REST.Get().AbsPath("/version").URL().String(), nil)
	if err != nil {
		return time.Time{}, err
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		return time.Time{}, err
	}
	defer response.Body.Close()
	return http.ParseTime(response.Header.Get("Date"))
}
