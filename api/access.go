package api

import (
	"context"
	"net/http"
	"slices"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// Right is something that Kubernetes may allow a user to do.
type Right = authorizationv1.ResourceAttributes

// Caller is who sent a request.
type Caller struct {
	// Name goes into the events that the caller causes.
	Name string
	// Owner is true on the socket, whose user can read the store anyway and needs no rights.
	Owner bool
	// Can is asked about anyone else.
	Can func(context.Context, Right) (bool, error)
}

func onCluster(verb string, key model.Key) Right {
	return Right{Verb: verb, Group: v1alpha1.Group, Resource: v1alpha1.Resource, Namespace: key.Namespace, Name: key.Name}
}

func toDelete(group, resource, namespace, name string) Right {
	if group == "" && resource == "namespaces" {
		namespace = name // as the API server asks it
	}
	return Right{Verb: "delete", Group: group, Resource: resource, Namespace: namespace, Name: name}
}

func (c *call) can(right Right) (bool, error) {
	if c.Owner {
		return true, nil
	}
	return c.Can(c.r.Context(), right)
}

// need returns nil if the caller has every right.
func (c *call) need(rights ...Right) error {
	for _, right := range rights {
		if allowed, err := c.can(right); err != nil {
			return err
		} else if !allowed {
			return c.forbidden(right)
		}
	}
	return nil
}

func (c *call) forbidden(right Right) error {
	what := model.GroupKind{Group: right.Group, Kind: right.Resource}.String()
	if right.Subresource != "" {
		what += "/" + right.Subresource
	}
	if right.Name != "" {
		what += " " + right.Name
	}
	if right.Namespace != "" {
		what += " in the namespace " + right.Namespace
	}
	return problem(http.StatusForbidden, "%s may not %s %s", c.Name, right.Verb, what)
}

// needToDelete is the right that lets objects be handed to a removal. Nobody
// gains by it: on inventoryd's own API server the caller could delete them
// directly, and elsewhere could aim the TrackedCluster's rules at them.
func (c *call) needToDelete(records ...*model.Record) error {
	if c.Owner {
		return nil
	}
	s := c.controller.Snapshot(c.key)
	known := s != nil && s.Object != nil && !s.Refused
	remote := known && s.Spec.Target != nil && (s.Spec.Target.KubeconfigSecretRef != nil || s.Spec.Target.TokenSecretRef != nil)
	if remote || !known {
		if err := c.need(onCluster("update", c.key)); err != nil || remote {
			return err
		}
	}
	// One answer for a whole kind in a namespace spares one for each object.
	broad := map[Right]bool{}
	for _, r := range records {
		all := toDelete(r.Group, r.Resource, r.Namespace, "")
		if _, asked := broad[all]; !asked {
			allowed, err := c.can(all)
			if err != nil {
				return err
			}
			broad[all] = allowed
		}
		if !broad[all] {
			if err := c.need(toDelete(r.Group, r.Resource, r.Namespace, r.Name)); err != nil {
				return err
			}
		}
	}
	return nil
}

const reviewsAtOnce = 16

// visible returns the test of the clusters that the query asks for and the
// caller may list. A caller who may list none anywhere is refused.
func (c *call) visible() (func(model.Key) bool, error) {
	asked := func(key model.Key) bool {
		return allows(c.query.cluster.Namespace, key.Namespace) && allows(c.query.cluster.Name, key.Name)
	}
	whole := onCluster("list", model.Key{Namespace: c.query.cluster.Namespace})
	if allowed, err := c.can(whole); allowed || err != nil {
		return asked, err
	} else if whole.Namespace != "" {
		return nil, c.forbidden(whole)
	}
	namespaces, err := store.Get(c.store, func(tx *store.Tx) (namespaces []string) {
		for cluster := range tx.Clusters("", model.Key{}) {
			namespaces = append(namespaces, cluster.Namespace)
		}
		return slices.Compact(namespaces)
	})
	if err != nil {
		return nil, err
	}
	var reviews errgroup.Group
	reviews.SetLimit(reviewsAtOnce)
	answers := make([]bool, len(namespaces))
	for i, namespace := range namespaces {
		reviews.Go(func() (err error) {
			answers[i], err = c.can(onCluster("list", model.Key{Namespace: namespace}))
			return err
		})
	}
	if err := reviews.Wait(); err != nil {
		return nil, err
	}
	if !slices.Contains(answers, true) {
		return nil, c.forbidden(whole)
	}
	allowed := map[string]bool{}
	for i, namespace := range namespaces {
		allowed[namespace] = answers[i]
	}
	return func(key model.Key) bool { return allowed[key.Namespace] && asked(key) }, nil
}
