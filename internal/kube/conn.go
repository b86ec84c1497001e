// Package kube connects to API servers.
package kube

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// Conn is one identity's connection to one API server.
type Conn struct {
	Config   *rest.Config
	HTTP     *http.Client
	Metadata metadata.Interface
	Dynamic  dynamic.Interface
	// REST takes absolute paths, and asks for replies as metadata in protobuf.
	REST rest.Interface
	// Typed is built on first use, since a fleet's targets mostly never need it.
	Typed func() kubernetes.Interface

	discovery *discovery.DiscoveryClient
	self      atomic.Pointer[Self]
}

// Connect makes no request.
func Connect(config *rest.Config) (*Conn, error) {
	config = rest.CopyConfig(config)
	// A fixed rate is too slow for a strong server and too fast for a weak one. The gates adapt.
	config.QPS, config.RateLimiter = -1, nil
	config.UserAgent = v1alpha1.Manager
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}

	c := &Conn{Config: config}
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	c.HTTP = &http.Client{
		Transport: newGated(transport),
		// An aggregated server must not be able to send the credential elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	if err := c.makeClients(); err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	return c, nil
}

func (c *Conn) makeClients() (err error) {
	c.Metadata, err = metadata.NewForConfigAndClient(c.Config, c.HTTP)
	if err != nil {
		return err
	}
	c.Dynamic, err = dynamic.NewForConfigAndClient(c.Config, c.HTTP)
	if err != nil {
		return err
	}
	c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(c.Config, c.HTTP)
	if err != nil {
		return err
	}
	raw := metadata.ConfigFor(c.Config)
	raw.AcceptContentTypes = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	c.REST, err = rest.UnversionedRESTClientForConfigAndClient(raw, c.HTTP)
	if err != nil {
		return err
	}
	c.Typed = sync.OnceValue(func() kubernetes.Interface {
		typed, err := kubernetes.NewForConfigAndClient(c.Config, c.HTTP)
		if err != nil {
			panic(err) // the same configuration has just made the other clients
		}
		return typed
	})
	return nil
}

// As returns a connection that impersonates a ServiceAccount.
func (c *Conn) As(namespace, serviceAccount string) (*Conn, error) {
	config := rest.CopyConfig(c.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: ServiceAccountUser(namespace, serviceAccount)}
	return Connect(config)
}

// ServiceAccountUser is the user name of a ServiceAccount.
func ServiceAccountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// Close drops the connections that are idle.
func (c *Conn) Close() { utilnet.CloseIdleConnectionsFor(c.HTTP.Transport) }

// GVR returns a kind's resource.
func GVR(k *model.Kind) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Resource}
}

// NameSelector is the field selector for one name.
func NameSelector(name string) string {
	return fields.OneTermEqualSelector("metadata.name", name).String()
}

// Collection aims a request at a kind, in one namespace or, given "", in any or none.
func Collection(r *rest.Request, k *model.Kind, namespace string) *rest.Request {
	if k.Group == "" {
		r = r.AbsPath("/api", k.Version)
	} else {
		r = r.AbsPath("/apis", k.Group, k.Version)
	}
	return r.NamespaceIfScoped(namespace, namespace != "").Resource(k.Resource)
}

// Resources that every supported server has.
var (
	Namespaces      = schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}
	Secrets         = schema.GroupVersionResource{Version: "v1", Resource: "secrets"}
	ServiceAccounts = schema.GroupVersionResource{Version: "v1", Resource: "serviceaccounts"}
	CRDs            = schema.GroupVersionResource{Group: model.CRD.Group, Version: "v1", Resource: "customresourcedefinitions"}
	APIServices     = schema.GroupVersionResource{Group: model.APIService.Group, Version: "v1", Resource: "apiservices"}
	TrackedClusters = v1alpha1.GroupVersion.WithResource(v1alpha1.Resource)
)
