package api

import (
	"fmt"
	"net/http"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/undo"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// savedPageSize ends a page early, once its manifests have so many bytes.
const savedPageSize = 8 << 20

// saved pages through a cluster's files. A cursor is the time of one, and a place within it.
func (c *call) saved() (any, error) {
	right := onCluster("get", c.key)
	right.Subresource = "saved"
	if err := c.need(right); err != nil {
		return nil, err
	}
	if _, err := c.stored(); err != nil {
		return nil, err
	}
	if _, err := c.resolveKind(c.key); err != nil {
		return nil, err
	}
	q := &c.query
	batches, err := c.controller.Archive.Batches(c.r.Context(), c.key, model.Instant(q.from.of))
	if err != nil {
		return nil, problem(http.StatusServiceUnavailable, "%v", err)
	}
	page := savedPage{call: c, List: wire.List[wire.Saved]{Items: []wire.Saved{}}, withheld: map[Right]string{}}
	for batch := range batches {
		if err := page.add(batch); err != nil {
			return nil, err
		}
		if page.Continue != "" {
			break
		}
	}
	page.Warning = q.warning(len(page.Items), page.Warning)
	return page.List, nil
}

type savedPage struct {
	*call
	wire.List[wire.Saved]
	size int
	// withheld holds the answer on each right that a Secret has needed.
	withheld map[Right]string
}

func (p *savedPage) add(batch undo.Batch) error {
	q := &p.query
	if batch.Err != nil {
		p.Warning = fmt.Sprintf("some manifests are lost, which affects nothing but undo: %v", batch.Err)
		return nil
	}
	records := make([]*model.Record, len(batch.Manifests))
	err := p.store.View(func(tx *store.Tx) error {
		for i, m := range batch.Manifests {
			records[i] = tx.Record(p.key, m.UID)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, m := range batch.Manifests {
		shown := uint64(batch.Saved) == q.from.of && uint64(i+1) < q.from.position
		if shown || !q.chooses(&m, records[i]) {
			continue
		}
		if len(p.Items) == q.limit || p.size >= savedPageSize {
			p.Continue = q.next(uint64(i+1), uint64(batch.Saved))
			return nil
		}
		item := wire.Saved{
			Ref: m.Ref, Version: m.Version, Resource: m.Resource, ResourceVersion: m.ResourceVersion, Server: m.Server, Remote: m.Server != p.controller.HomeID,
			Remade: m.Remade, Incarnation: m.Incarnation, SavedAt: wire.Time(batch.Saved), ExpiresAt: wire.Time(batch.Expires),
		}
		item.Withheld, err = p.withhold(&m)
		if err != nil {
			return err
		}
		if item.Withheld == "" {
			item.Manifest, p.size = m.Body, p.size+len(m.Body)
		}
		p.Items = append(p.Items, item)
	}
	return nil
}

// chooses applies the filters, and leaves out what was saved and then not deleted. r is nil for what was never recorded.
func (q *query) chooses(m *undo.Manifest, r *model.Record) bool {
	if r == nil {
		r = &model.Record{}
	}
	spared := r.Kept() || (r.State != model.Gone && r.Intent != nil && r.Intent.Failure != "")
	return !spared && q.Names(m.Ref, m.Resource) && allows(q.uid, m.UID) && allows(q.Origin, r.Origin) && allows(q.Incarnation, m.Incarnation)
}

// withhold returns why the caller may not have a manifest, or "". A Secret's is for those who could have read it.
func (p *savedPage) withhold(m *undo.Manifest) (string, error) {
	if m.GroupKind() != model.Secret {
		return "", nil
	}
	right := Right{Verb: "get", Resource: "secrets", Namespace: m.Namespace}
	if m.Credential != nil {
		right.Namespace, right.Name = m.Credential.Namespace, m.Credential.Name
	}
	if _, asked := p.withheld[right]; !asked {
		allowed, err := p.can(right)
		if err != nil {
			return "", err
		}
		p.withheld[right] = ""
		if !allowed {
			p.withheld[right] = p.forbidden(right).Error()
		}
	}
	return p.withheld[right], nil
}
