package cli

import (
	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
)

// checkKind fails for a list that is empty because its kind is misspelt. A kind that is no longer served is known by its records.
func checkKind[T any](r *request, filter *client.Filter, list *wire.List[T]) error {
	if !list.UnknownKind || len(list.Items) > 0 {
		return nil
	}
	recorded, err := r.Find(r.ctx, client.Filter{Kind: filter.Kind, Group: filter.Group, Limit: 1})
	if err == nil && (len(recorded.Items) > 0 || !recorded.UnknownKind) {
		list.Warning = ""
		return nil
	}
	return usage("no kind that is served or on record is called %q: check the spelling, and give a kind that has gone by its name or plural", filter.Kind)
}
