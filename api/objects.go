package api

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/go-chi/chi/v5"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

const prunedWarning = "history that old may have been pruned: see --retain"

func (c *call) objects() (any, error) {
	if _, err := c.resolveKind(c.key); err != nil {
		return nil, err
	}
	q, page := &c.query, wire.List[wire.Object]{}
	err := c.view(func(tx *store.Tx, _ *model.Cluster) error {
		records, next, _ := tx.Page(c.key, q.Filter, q.from.position, q.limit)
		page.Items, page.Continue = objectsOf(c.key, q.sift(records)), q.next(next, 0)
		if pruned := tx.Pruned(); q.At != 0 && pruned != 0 {
			page.Warning = prunedWarning
			for e := range tx.Events(c.key, pruned) {
				if e.Time <= q.At {
					page.Warning = ""
				}
				break
			}
		}
		return nil
	})
	warnOfKind(q, &page)
	return page, err
}

func objectsOf(key model.Key, records []*model.Record) []wire.Object {
	return convert(records, func(r *model.Record) wire.Object { return wire.ObjectOf(key, r) })
}

func (q *query) sift(records []*model.Record) []*model.Record {
	return slices.DeleteFunc(records, func(r *model.Record) bool { return !q.explains(r) })
}

// each visits a cluster's matching records in many short transactions.
func (c *call) each(f store.Filter, visit func(*model.Record)) error {
	for position := uint64(0); c.r.Context().Err() == nil; {
		var records []*model.Record
		if err := c.view(func(tx *store.Tx, _ *model.Cluster) error {
			records, position, _ = tx.Page(c.key, f, position, wire.MaxLimit)
			return nil
		}); err != nil {
			return err
		}
		for _, r := range records {
			visit(r)
		}
		if position == 0 {
			return nil
		}
	}
	return c.r.Context().Err()
}

func (c *call) find() (any, error) { return across(c, wire.ObjectOf) }

func (c *call) leaks() (any, error) {
	c.query.Leaked = true
	return across(c, wire.LeakOf)
}

// effort bounds the entries that one page decodes in vain, and so its time.
const effort = 750

// across pages through the records of every cluster that the caller may see.
func across[T any](c *call, item func(model.Key, *model.Record) T) (any, error) {
	visible, err := c.visible()
	if err != nil {
		return nil, err
	}
	targets := slices.DeleteFunc(c.controller.Keys(), func(key model.Key) bool { return c.query.Kind == "" || !visible(key) })
	if _, err := c.resolveKind(targets...); err != nil {
		return nil, err
	}
	q, page, spent := &c.query, wire.List[T]{Items: []T{}}, 0.0
	wanted := func(cluster *model.Cluster) bool {
		return cluster != nil && visible(cluster.Key) && (!q.Leaked || cluster.Leaks > 0)
	}
	err = c.store.View(func(tx *store.Tx) error {
		// read tells whether it came to the cluster's end. A cursor's position is then 0.
		read := func(cluster *model.Cluster, from uint64) bool {
			records, next, passed := tx.Page(cluster.Key, q.Filter, from, q.limit-len(page.Items))
			kept := q.sift(records)
			for _, r := range kept {
				page.Items = append(page.Items, item(cluster.Key, r))
			}
			spent += 1 + passed + float64(len(records)-len(kept))
			page.Continue = cursor{cluster: cluster.Key, position: next, kind: q.resolved}.encode(q.seal)
			return next == 0
		}
		if begun := tx.Cluster(q.from.cluster); q.from.position != 0 && wanted(begun) && !read(begun, q.from.position) {
			return nil
		}
		for cluster := range tx.Clusters(q.cluster.Namespace, q.from.cluster) {
			if wanted(cluster) && (len(page.Items) == q.limit || spent >= effort || !read(cluster, 0)) {
				return nil
			}
		}
		page.Continue = ""
		return nil
	})
	warnOfKind(q, &page)
	return page, err
}

func (c *call) history() (any, error) {
	visible, err := c.visible()
	if err != nil {
		return nil, err
	}
	q, uid := &c.query, chi.URLParam(c.r, "uid")
	unknown := problem(http.StatusNotFound, "no cluster has a record of the UID %.80q", uid)
	if !plain(uid) {
		return nil, unknown
	}
	var history wire.History
	var events []*model.Event
	err = c.store.View(func(tx *store.Tx) error {
		for _, key := range slices.DeleteFunc(tx.Holders(uid), func(key model.Key) bool { return !visible(key) }) {
			record, taken := tx.Record(key, uid), 0
			history.Records = append(history.Records, wire.ObjectOf(key, record))
			if max(record.First, q.from.position) < min(record.Last, tx.Pruned()) {
				history.Warning = prunedWarning
			}
			for e := range tx.History(record, q.from.position) {
				events, taken = append(events, e), taken+1
				if taken > q.limit {
					break
				}
			}
		}
		return nil
	})
	if err != nil || len(history.Records) == 0 {
		return nil, cmp.Or(err, unknown)
	}
	history.Object = slices.MaxFunc(history.Records, func(a, b wire.Object) int { return a.Changed.Compare(b.Changed) })
	slices.SortFunc(events, func(a, b *model.Event) int { return cmp.Compare(a.Seq, b.Seq) })
	if len(events) > q.limit {
		events = events[:q.limit]
		history.Continue = q.next(events[q.limit-1].Seq, 0)
	}
	history.Items = convert(events, wire.EventOf)
	return history, nil
}
