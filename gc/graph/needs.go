package graph

import (
	"maps"
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

func named(k Known, m *model.Meta) (found []*model.Meta) {
	if body := k.Bodies[m.UID]; body != nil {
		for _, name := range body.Names {
			if needed := k.Named(name); needed != nil {
				found = append(found, needed)
			}
		}
	}
	return found
}

func accountOfToken(k Known, secret *model.Meta) (accounts []*model.Meta) {
	for _, mention := range secret.Mentions {
		if mention.Target.Value().GroupKind() == model.ServiceAccount {
			accounts = append(accounts, k.Mentioned(mention)...)
		}
	}
	return accounts
}

// aggregated is only for a recorded role. Kubernetes' own admin, edit and view
// gather whatever is labelled for them, and work as well without.
func aggregated(k Known, role *model.Meta) (parts []*model.Meta) {
	body := k.Bodies[role.UID]
	if k.Records[role.UID] == nil || body == nil || len(body.selectors) == 0 {
		return nil
	}
	for part := range k.OfKind(model.ClusterRole, "") {
		if body.selects(k.Bodies[part.UID]) {
			parts = append(parts, part)
		}
	}
	return parts
}

// backends returns the workloads behind the Services that the API server calls for an object.
func backends(k Known, caller *model.Meta) (workloads []*model.Meta) {
	for _, service := range named(k, caller) {
		for _, kind := range model.Workloads {
			for m := range k.OfKind(kind, service.Namespace) {
				if k.Bodies[service.UID].selects(k.Bodies[m.UID]) {
					workloads = append(workloads, m)
				}
			}
		}
	}
	return workloads
}

func parameters(k Known, binding *model.Meta) (found []*model.Meta) {
	body := k.Bodies[binding.UID]
	if body == nil || body.paramRef == nil {
		return nil
	}
	for _, policy := range named(k, binding) {
		if k.Bodies[policy.UID] == nil {
			continue
		}
		// With no namespace, the binding looks in that of each request.
		for m := range k.OfKind(k.Bodies[policy.UID].paramKind, body.paramRef.Namespace) {
			if m.Name == body.paramRef.Name || (body.paramRef.Name == "" && body.selectors[0].mayMatch(m)) {
				found = append(found, m)
			}
		}
	}
	return found
}

// MayNeed tells whether an object of one kind can need one of another.
func MayNeed(user, needed model.GroupKind) bool {
	switch {
	case slices.Contains(policyBindings, user) || user == validatingPolicy || user == mutatingPolicy:
		return true
	case slices.Contains(callers, user) && needed.IsWorkload(), user == model.StorageClass && needed == model.Secret,
		user == model.ClusterRole && needed == model.ClusterRole:
		return true
	}
	return slices.ContainsFunc(References[user], func(r Reference) bool {
		return !r.Optional && (r.To == needed || (r.To == anyKind && mayBeNamedAsAny(user, needed)))
	})
}

// mayBeNamedAsAny narrows down what a reference with a kind of its own choice can name.
func mayBeNamedAsAny(user, needed model.GroupKind) bool {
	custom := strings.Contains(needed.Group, ".") && !slices.Contains(clusterScoped, needed) && needed.Group != model.Role.Group
	switch user {
	case model.RoleBinding:
		return needed == model.Role || needed == model.ClusterRole
	case autoscaler:
		return custom || needed.IsWorkload()
	case model.IngressClass:
		return custom || needed == model.ConfigMap || needed == model.Secret
	}
	return custom || needed == model.PersistentVolumeClaim
}

// BodiesFor returns the objects whose bodies show what needs any of the given ones.
func BodiesFor(x Known, objects []*model.Meta) []*model.Meta {
	places := map[model.GroupKind]map[string]bool{}
	wanted := map[string]*model.Meta{}
	for _, m := range objects {
		if places[m.Kind.GroupKind] == nil {
			places[m.Kind.GroupKind] = map[string]bool{}
		}
		places[m.Kind.GroupKind][m.Namespace] = true
		// A workload's own body has its pods' labels, and a role's its parts.
		if m.Kind.IsWorkload() || m.Is(model.ClusterRole) {
			wanted[m.UID] = m
		}
	}
	want := func(kind model.GroupKind, namespaces map[string]bool) {
		// An object with no namespace may name one in any, and so may a claim's data source.
		if namespaces[""] || len(x.byName[kind][""]) > 0 || kind == model.PersistentVolumeClaim {
			namespaces = map[string]bool{"": true}
		}
		for namespace := range namespaces {
			for m := range x.OfKind(kind, namespace) {
				if !m.Plain {
					wanted[m.UID] = m
				}
			}
		}
	}
	for needed, namespaces := range places {
		for _, user := range userKinds {
			if MayNeed(user, needed) {
				want(user, namespaces)
			}
		}
		if needed.IsWorkload() {
			want(model.Service, namespaces)
		}
	}
	if places[model.ClusterRole] != nil {
		for uid, r := range x.Records {
			if r.GroupKind() == model.ClusterRole && x.Object(uid) != nil {
				wanted[uid] = x.Object(uid) // it may aggregate the others
			}
		}
	}
	return slices.Collect(maps.Values(wanted))
}

// userKinds leaves out ClusterRole, which needs others only if it is recorded.
var userKinds = append(slices.Collect(maps.Keys(References)), validatingPolicy, mutatingPolicy)

// partsOf returns what Helm could no longer upgrade or uninstall without one of its records. What the
// cluster made goes with the records or stays on purpose, and so does what has a keep marker.
func (k Known) partsOf(record *model.Meta) []*model.Meta {
	release := preset.RecordedRelease(record)
	if release == "" {
		return nil
	}
	return slices.DeleteFunc(k.mentioning.get(model.Ref{Namespace: record.Namespace, Name: release}), func(m *model.Meta) bool {
		return k.Records[m.UID] != nil || len(m.Keep) > 0 || len(m.Owners) > 0
	})
}
