package api

import (
	"cmp"
	"net/http"
	"slices"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

func (c *call) receipt() (any, error) {
	if _, err := c.resolveKind(c.key); err != nil {
		return nil, err
	}
	q, receipt := &c.query, wire.Receipt{Cluster: c.key}
	receipt.Items = []wire.Result{}
	var removal model.Removal
	err := c.view(func(tx *store.Tx, cluster *model.Cluster) error {
		receipt.Phase = cluster.Phase
		// The token names the incarnation, so a later removal does not take over between two pages.
		i, asked := len(cluster.Removals)-1, cmp.Or(int(q.from.of), q.Incarnation)
		if asked != 0 {
			i = slices.IndexFunc(cluster.Removals, func(r model.Removal) bool { return r.Incarnation == asked })
			if i < 0 {
				return problem(http.StatusNotFound, "%s has no receipt for incarnation %d", c.key, asked)
			}
		}
		if i < 0 {
			return nil
		}
		removal = cluster.Removals[i]
		f := store.Receipt(removal)
		f.Kind, f.OrPlural, f.Group, f.Namespace, f.Name = q.Kind, q.OrPlural, q.Group, q.Namespace, q.Name
		records, next, _ := tx.Page(c.key, f, q.from.position, q.limit)
		records = slices.DeleteFunc(q.sift(records), func(r *model.Record) bool { return !allows(q.outcome, r.Outcome()) })
		receipt.Items = convert(records, func(r *model.Record) wire.Result { return wire.ResultOf(r, removal.EndingSince) })
		receipt.Removal, receipt.Continue = new(wire.RemovalOf(removal)), q.next(next, uint64(removal.Incarnation))
		return nil
	})
	if err == nil && receipt.Removal != nil {
		receipt.Totals, err = c.totals(removal)
		receipt.Removal.UndoUntil = wire.Time(c.controller.Archive.Until(c.key, removal.EndingSince))
	}
	warnOfKind(q, &receipt.List)
	return receipt, err
}

const talliesKept = 1024

// tally is a receipt's totals as of a sequence number.
type tally struct {
	wire.ReceiptTotals
	head uint64
}

// totals takes a pass over the receipt, so it is made again only for a first page, and only after a change.
func (c *call) totals(removal model.Removal) (wire.ReceiptTotals, error) {
	type key struct {
		model.Key
		store.Filter
	}
	k := key{c.key, store.Receipt(removal)}
	cached, valid := c.tallies.Get(k)
	known, _ := cached.(tally)
	var fresh tally
	err := c.store.View(func(tx *store.Tx) error {
		fresh.head = tx.Head()
		if valid && removal.Closed == 0 && c.query.token == "" {
			for range tx.Events(c.key, known.head) {
				valid = false
				break
			}
		}
		return nil
	})
	if err != nil || valid {
		return known.ReceiptTotals, err
	}
	err = c.each(k.Filter, func(r *model.Record) { fresh.Add(r.Outcome()) })
	if err == nil {
		c.tallies.Add(k, fresh)
	}
	return fresh.ReceiptTotals, err
}
