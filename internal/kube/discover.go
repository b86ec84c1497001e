package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"

	"inventoryd.dev/inventoryd/model"
)

// Catalog is what a server serves.
type Catalog struct {
	// Kinds holds each kind that can be listed and watched, in its preferred version.
	Kinds map[model.GroupKind]Served
	// Unwatchable holds the kinds that can be listed and deleted, but not watched.
	Unwatchable map[model.GroupKind]*model.Kind
	// Broken holds the groups of which some version did not say what it serves.
	Broken map[string]error
}

// Served is a kind and what can be done with it.
type Served struct {
	*model.Kind
	// Creatable is false for a kind whose CRD is terminating.
	Creatable, Deletable bool
}

// Discover reads the catalog. Kinds that are unchanged from earlier, which may
// be nil, keep their pointers.
func (c *Conn) Discover(ctx context.Context, earlier *Catalog) (*Catalog, error) {
	ctx, cancel := context.WithTimeout(ctx, 3*Timeout)
	defer cancel()
	groups, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return nil, fmt.Errorf("discover the kinds of %s: %w", c.Config.Host, err)
	}
	catalog := &Catalog{Kinds: map[model.GroupKind]Served{}, Unwatchable: map[model.GroupKind]*model.Kind{}, Broken: map[string]error{}}
	for gv, err := range failed {
		catalog.Broken[gv.Group] = fmt.Errorf("%s does not answer: %w", gv, err)
	}
	byVersion := map[string][]metav1.APIResource{}
	for _, list := range lists {
		byVersion[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, version := range append([]metav1.GroupVersionForDiscovery{group.PreferredVersion}, group.Versions...) {
			for _, resource := range byVersion[version.GroupVersion] {
				catalog.add(schema.GroupVersion{Group: group.Name, Version: version.Version}, resource)
			}
		}
	}
	catalog.shadow()
	return catalog, c.complete(ctx, catalog, earlier)
}

func (c *Catalog) add(gv schema.GroupVersion, r metav1.APIResource) {
	gk, can := model.GroupKind{Group: gv.Group, Kind: r.Kind}, func(verb string) bool { return slices.Contains(r.Verbs, verb) }
	if _, known := c.Kinds[gk]; known || strings.Contains(r.Name, "/") || !can("list") {
		return
	}
	kind := &model.Kind{
		GroupKind: gk, Version: gv.Version, Resource: r.Name, Namespaced: r.Namespaced, Builtin: Builtin(gv.Group),
		Aliases: slices.Concat(r.ShortNames, strings.Fields(r.SingularName)),
	}
	switch {
	case can("watch"):
		c.Kinds[gk] = Served{Kind: kind, Creatable: can("create"), Deletable: can("delete")}
		delete(c.Unwatchable, gk)
	case can("delete") && c.Unwatchable[gk] == nil:
		c.Unwatchable[gk] = kind
	}
}

// shadow notes the names of custom kinds that a built-in kind has too.
func (c *Catalog) shadow() {
	namesOf := func(k *model.Kind) []string {
		return append([]string{k.Resource, strings.ToLower(k.Kind)}, k.Aliases...)
	}
	builtin := map[string]bool{}
	for _, served := range c.Kinds {
		for _, name := range namesOf(served.Kind) {
			builtin[name] = builtin[name] || served.Builtin
		}
	}
	for _, served := range c.Kinds {
		if !served.Builtin {
			served.Shadowed = slices.DeleteFunc(namesOf(served.Kind), func(name string) bool { return !builtin[name] })
		}
	}
}

// Resolve returns the served kinds that a name stands for, as kubectl would look it up, sorted.
func (c *Catalog) Resolve(name model.KindName) (found []Served) {
	for _, fits := range []func(*model.Kind) bool{name.Fits, name.FitsShortened} {
		for _, served := range c.Kinds {
			if fits(served.Kind) {
				found = append(found, served)
			}
		}
		if len(found) > 0 {
			break
		}
	}
	slices.SortFunc(found, func(a, b Served) int { return strings.Compare(a.Plural(), b.Plural()) })
	return found
}

// Builtin tells whether a group is part of Kubernetes.
func Builtin(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == model.CRD.Group || group == model.APIService.Group
}

// complete carries known kinds over, and learns whether the new ones are aggregated.
func (c *Conn) complete(ctx context.Context, catalog, earlier *Catalog) error {
	var fresh []*model.Kind
	for gk, served := range catalog.Kinds {
		if known := earlier.Kind(gk); known != nil && known.Version == served.Version && known.Resource == served.Resource && known.Namespaced == served.Namespaced {
			served.Kind = known
			catalog.Kinds[gk] = served
		} else if !served.Builtin {
			fresh = append(fresh, served.Kind)
		}
	}
	if len(fresh) == 0 {
		return nil
	}
	// The server labels the APIServices that it makes for its own kinds and for CRDs.
	services, err := c.Metadata.Resource(APIServices).List(ctx, metav1.ListOptions{LabelSelector: "!kube-aggregator.kubernetes.io/automanaged"})
	if Denied(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("list the APIServices of %s: %w", c.Config.Host, err)
	}
	for _, kind := range fresh {
		kind.Aggregated = slices.ContainsFunc(services.Items, func(s metav1.PartialObjectMetadata) bool { return s.Name == kind.Version+"."+kind.Group })
	}
	return nil
}

// Kind returns nil for a kind that is not served.
func (c *Catalog) Kind(gk model.GroupKind) *model.Kind {
	if c == nil {
		return nil
	}
	return c.Kinds[gk].Kind
}

// Catalogs is a source of what a server serves.
type Catalogs interface {
	// Catalog returns it as of at most maxAge ago.
	Catalog(ctx context.Context, maxAge time.Duration) (*Catalog, error)
}

// CatalogCache is Catalogs for a caller that watches nothing.
type CatalogCache struct {
	Conn *Conn

	mu     sync.Mutex
	last   *Catalog
	readAt time.Time
}

// Catalog reads it again if it is too old.
func (c *CatalogCache) Catalog(ctx context.Context, maxAge time.Duration) (*Catalog, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.last != nil && time.Since(c.readAt) < maxAge {
		return c.last, nil
	}
	began := time.Now()
	catalog, err := c.Conn.Discover(ctx, c.last)
	if err == nil {
		c.last, c.readAt = catalog, began
	}
	return catalog, err
}
