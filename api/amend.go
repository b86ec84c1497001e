package api

import (
	"context"
	"net/url"
	"slices"

	"github.com/go-chi/chi/v5"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// amendment is an operator's word on recorded objects.
type amendment struct {
	// dooms is true if the objects will be deleted.
	dooms bool
	need  func(*call, ...*model.Record) error
	apply func(*lifecycle.Controller, context.Context, model.Key, []string, string) error
}

var (
	claiming  = amendment{true, (*call).needToDelete, (*lifecycle.Controller).Claim}
	releasing = amendment{false, func(c *call, _ ...*model.Record) error { return c.need(onCluster("update", c.key)) }, (*lifecycle.Controller).Release}
)

func (a amendment) one(c *call) (any, error) {
	if err := c.decode(&struct{}{}); err != nil {
		return nil, err
	}
	records, err := c.records(chi.URLParam(c.r, "uid"))
	if err == nil {
		records, err = a.run(c, records)
	}
	if err != nil {
		return nil, err
	}
	return wire.ObjectOf(c.key, records[0]), nil
}

func (a amendment) many(c *call) (any, error) {
	records, err := a.selected(c)
	if err == nil && c.query.unmark {
		a.apply = (*lifecycle.Controller).ReleaseAndUnmark
	}
	if err == nil {
		records, err = a.run(c, records)
	}
	list := wire.List[wire.Object]{Items: objectsOf(c.key, records)}
	warnOfKind(&c.query, &list)
	return list, err
}

// run returns the records as they are afterwards.
func (a amendment) run(c *call, records []*model.Record) ([]*model.Record, error) {
	if err := a.need(c, records...); err != nil || c.query.dryRun || len(records) == 0 {
		return records, err
	}
	uids := convert(records, func(r *model.Record) string { return r.UID })
	if err := a.apply(c.controller, c.r.Context(), c.key, uids, c.Name); err != nil {
		return nil, err
	}
	return c.records(uids...)
}

// selection adds the body's filters to the query's, and returns the body's UIDs.
func (c *call) selection() ([]string, error) {
	// Only the map tells a field that is empty from one that is left out.
	var body wire.Selection
	var fields map[string]any
	if err := c.decode(&body, &fields); err != nil {
		return nil, err
	}
	q, values := &c.query, url.Values{}
	for name, value := range fields {
		switch value := value.(type) {
		case nil:
			return nil, badRequest("bad body: %s is null", name)
		case string:
			values.Set(name, value)
		}
	}
	q.all, q.dryRun, q.unmark = q.all || body.All, q.dryRun || body.DryRun, body.Unmark
	return body.UIDs, q.set(values, []Param{kindParam, nameParam, originParam, stateParam, reasonParam, groupParam, namespaceParam})
}

// selected returns the records that both the query and the body choose.
func (a amendment) selected(c *call) (records []*model.Record, _ error) {
	uids, err := c.selection()
	q, word := &c.query, c.query.Kind
	empty := func(value *string) bool { return value != nil && *value == "" }
	switch {
	case err != nil:
		return nil, err
	case a.dooms && q.unmark:
		return nil, badRequest("unmark is for a release")
	case uids == nil && q.Filter == (store.Filter{}) && q.reason == "" && !q.all:
		return nil, badRequest("that would choose every object: give a filter, uids or all")
	case uids == nil && a.dooms && q.Kind+q.Name == "" && (empty(q.Namespace) || empty(q.Group)):
		return nil, badRequest("an empty namespace or group would claim all that has none: give a kind or names with it")
	}
	if err := c.resolveOneKind(); err != nil {
		return nil, err
	}
	q.Remaining = true
	if uids != nil {
		return c.named(uids)
	}
	err = c.each(q.Filter, func(r *model.Record) { records = append(records, r) })
	records = q.sift(records)
	for _, r := range records {
		// Kinds that are no longer served are known only from their records.
		if word != "" && r.GroupKind() != records[0].GroupKind() {
			return nil, ambiguous(word, records[0].GroupKind(), r.GroupKind())
		}
	}
	return records, err
}

// named returns the records of some UIDs, less those that are gone. The filters have to let each through.
func (c *call) named(uids []string) ([]*model.Record, error) {
	records, err := c.records(slices.Compact(slices.Sorted(slices.Values(uids)))...)
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(r *model.Record) bool { return r.State == model.Gone })
	for _, r := range records {
		if q := &c.query; !q.Names(r.Ref, r.Resource) || !q.explains(r) || !allows(q.Origin, r.Origin) || !allows(q.State, r.State) {
			return nil, badRequest("%s is named, but the filter leaves it out: nothing was changed", r.Ref)
		}
	}
	return records, nil
}
