package collect

import (
	"context"
	"slices"

	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// users returns the objects that stay and need something that would go. It
// reads no body unless such an object could exist, and asks about each once.
func (j *Job) users(ctx context.Context, verdicts []plan.Verdict, asked map[string]bool) ([]plan.User, error) {
	going, names := map[string]bool{}, map[model.Ref]bool{}
	places := map[model.GroupKind]map[string]bool{}
	for _, v := range deletesOf(verdicts) {
		going[v.UID], names[v.Named()] = true, true
		if places[v.GroupKind()] == nil {
			places[v.GroupKind()] = map[string]bool{}
		}
		places[v.GroupKind()][v.Namespace] = true
	}

	var staying []*model.Meta
	j.Tracker.Read(func(view observe.View) {
		for user, needed := range observe.Users {
			for _, namespace := range whereToLook(user, needed, places) {
				for m := range view.Objects(func(k *model.Kind) bool { return k.GroupKind == user }, namespace) {
					if !going[m.UID] && !asked[m.UID] {
						staying, asked[m.UID] = append(staying, m), true
					}
				}
			}
		}
	})
	uses, err := j.Tracker.Uses(ctx, staying)
	if err != nil {
		return nil, err
	}
	var users []plan.User
	for _, m := range staying {
		if needs := uses[m.UID].Needs; slices.ContainsFunc(needs, func(r model.Ref) bool { return names[r] }) {
			users = append(users, plan.User{Meta: m, Needs: needs})
		}
	}
	slices.SortFunc(users, func(a, b plan.User) int { return a.Ref().Compare(b.Ref()) })
	return users, nil
}

// whereToLook returns the namespaces in which a kind of user matters; "" is all.
func whereToLook(user model.GroupKind, needed []model.GroupKind, places map[model.GroupKind]map[string]bool) (namespaces []string) {
	for _, kind := range needed {
		for namespace := range places[kind] {
			if namespace == "" || user.Group == model.ValidatingWebhooks.Group {
				return []string{""}
			}
			namespaces = append(namespaces, namespace)
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}
