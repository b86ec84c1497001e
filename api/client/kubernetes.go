package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	certificates "k8s.io/client-go/kubernetes/typed/certificates/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/login"
	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/api/wire"
)

// DefaultNamespace is where a daemon is looked for first.
const DefaultNamespace = "inventoryd-system"

// ThroughKubernetes returns a client of a daemon that runs in a cluster. It goes
// through the API server's service proxy as the configuration's user, whose
// credential only the API server sees. Given no namespace, it looks for the daemon.
func ThroughKubernetes(ctx context.Context, config *rest.Config, daemon login.Daemon) (*Client, error) {
	search := daemon.Namespace == ""
	daemon.Namespace = cmp.Or(daemon.Namespace, DefaultNamespace)
	if len(validation.IsDNS1123Label(daemon.Namespace))+len(validation.IsDNS1123Label(daemon.Service())) > 0 {
		return nil, fmt.Errorf("no Service can be named %q", daemon)
	}
	c, err := proxied(ctx, config, daemon)
	var answer *detour
	if search && errors.As(err, &answer) && (answer.status == http.StatusNotFound || answer.status == http.StatusForbidden) {
		switch found := namespacesOf(ctx, config, daemon.Service()); {
		case len(found) > 1:
			return nil, fmt.Errorf("there is a Service %s in %s: choose one with --daemon-namespace", daemon.Service(), strings.Join(found, " and "))
		case len(found) == 1 && found[0] != daemon.Namespace:
			daemon.Namespace = found[0]
			c, err = proxied(ctx, config, daemon)
		}
	}
	if errors.As(err, &answer) && answer.status == http.StatusNotFound {
		return nil, fmt.Errorf("%w; say where it runs with --daemon-namespace, --server or --data-dir", err)
	} else if err != nil {
		return nil, err
	}
	requests, err := certificates.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	c.session = &session{requests: requests.CertificateSigningRequests(), daemon: daemon}
	return c, nil
}

// proxied asks without a login whether the daemon is there, so that none is made in vain.
func proxied(ctx context.Context, config *rest.Config, daemon login.Daemon) (*Client, error) {
	client, err := httpClient(config)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	c := &Client{
		http: client, where: fmt.Sprintf("through the Service %s of %s", daemon, server.Redacted()),
		base: server.JoinPath("api/v1/namespaces", daemon.Namespace, "services", "https:"+daemon.Service()+":api", "proxy").String(),
	}
	body, err := c.send(ctx, http.MethodGet, wire.PingPath, "", nil)
	if err != nil {
		return nil, err
	}
	return c, body.Close()
}

// namespacesOf finds nothing for a user who may not list Services everywhere.
func namespacesOf(ctx context.Context, config *rest.Config, service string) (namespaces []string) {
	client, err := core.NewForConfig(config)
	if err != nil {
		return nil
	}
	list, err := client.Services("").List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.NameLabel + "=" + v1alpha1.AppName, FieldSelector: "metadata.name=" + service})
	if err != nil {
		return nil
	}
	for _, s := range list.Items {
		namespaces = append(namespaces, s.Namespace)
	}
	return namespaces
}

// session logs in; see package login. Its secrets go only through the Service
// that they are named for: any other server could use them at the daemon.
type session struct {
	requests certificates.CertificateSigningRequestInterface
	daemon   login.Daemon

	mu      sync.Mutex
	current string
	renewAt time.Time
}

// secret returns a login's, other than the one that was refused. Without a session it is empty.
func (s *session) secret(ctx context.Context, refused string) (string, error) {
	if s == nil {
		return "", nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != refused && time.Now().Before(s.renewAt) {
		return s.current, nil
	}
	secret, request, err := s.daemon.NewRequest()
	if err != nil {
		return "", err
	}
	switch _, err := s.requests.Create(ctx, request, metav1.CreateOptions{}); {
	case apierrors.IsForbidden(err):
		return "", &wire.Problem{Status: http.StatusForbidden, Detail: "logging in to inventoryd takes the right to create certificatesigningrequests: " + err.Error()}
	case apierrors.IsUnauthorized(err):
		return "", &wire.Problem{Status: http.StatusUnauthorized, Detail: "the API server does not accept the kubeconfig's credential"}
	case err != nil:
		return "", fmt.Errorf("%w: log in through the API server: %w", ErrUnreachable, err)
	}
	s.current, s.renewAt = secret, time.Now().Add(login.Lifetime/2)
	return secret, nil
}
