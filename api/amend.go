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
	need  func(*call, ...*model.Record) error
	apply func(*lifecycle.Controller, context.Context, model.Key, []string, string) error
}

var (
	claiming  = amendment{(*call).needToDelete, (*lifecycle.Controller).Claim}
	releasing = amendment{func(c *call, _ ...*model.Record) error { return c.need(onCluster("update", c.key)) }, (*lifecycle.Controller).Release}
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
	records, err := c.selected()
	if err == nil {
		records, err = a.run(c, records)
	}
	return wire.List[wire.Object]{Items: objectsOf(c.key, records)}, err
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

// selected returns the records that both the query and the body choose.
func (c *call) selected() (records []*model.Record, err error) {
	var body wire.Selection
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	q, values := &c.query, url.Values{}
	for name, value := range map[string]string{
		kindParam.Name: body.Kind, nameParam.Name: body.Name,
		originParam.Name: string(body.Origin), stateParam.Name: string(body.State), reasonParam.Name: string(body.Reason),
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	for name, value := range map[string]*string{groupParam.Name: body.Group, namespaceParam.Name: body.Namespace} {
		if value != nil {
			values.Set(name, *value)
		}
	}
	if err := q.set(values, []Param{kindParam, nameParam, originParam, stateParam, reasonParam, groupParam, namespaceParam}); err != nil {
		return nil, err
	}
	if q.Filter == (store.Filter{}) && q.reason == "" && body.UIDs == nil && !q.all && !body.All {
		return nil, badRequest("that would choose every object: give a filter, uids or all")
	}
	q.dryRun, q.Remaining = q.dryRun || body.DryRun, true
	c.resolveKind(c.key)
	if body.UIDs == nil {
		err = c.each(q.Filter, func(r *model.Record) { records = append(records, r) })
		return q.sift(records), err
	}
	records, err = c.records(slices.Compact(slices.Sorted(slices.Values(body.UIDs)))...)
	return slices.DeleteFunc(q.sift(records), func(r *model.Record) bool {
		return r.State == model.Gone || !q.names(r.Ref) || !allows(q.Origin, r.Origin) || !allows(q.State, r.State)
	}), err
}
