package web

import (
	"context"
	"crypto/rand"
	"time"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/model"
)

// A snapshot serves the links within its own tree, so that searching and paging
// do not read the target again. A URL that names no snapshot always gets a new one.
const (
	snapshotsKept = 8
	snapshotLife  = 10 * time.Minute
)

// The lists that a cluster has.
const (
	planList      = "plan"
	receiptList   = "receipt"
	inventoryList = "inventory"
)

// subject is one of a cluster's lists. Only a receipt has an incarnation.
type subject struct {
	cluster     model.Key
	list        string
	incarnation int
}

type snapshot struct {
	*tree
	subject
	id      string
	read    time.Time
	warning string
}

// snapshotOf returns the one with that ID if it is still good, and else reads a new one.
func (s *Server) snapshotOf(ctx context.Context, of subject, id string) (*snapshot, error) {
	cached, _ := s.snapshots.Get(id)
	if known, ok := cached.(*snapshot); ok && known.subject == of && s.Now().Sub(known.read) < snapshotLife {
		return known, nil
	}
	fresh := &snapshot{subject: of, id: rand.Text()[:10], read: s.Now()}
	nodes, warning, err := s.read(ctx, of)
	if err != nil {
		return nil, err
	}
	fresh.tree, fresh.warning = buildTree(nodes), warning
	s.snapshots.Add(fresh.id, fresh)
	return fresh, nil
}

func (s *Server) read(ctx context.Context, of subject) (nodes []*node, warning string, err error) {
	switch of.list {
	case planList:
		plan, err := s.Client.Plan(ctx, of.cluster, client.Filter{})
		if err != nil {
			return nil, "", err
		}
		return planNodes(plan.Items), plan.Warning, nil
	case receiptList:
		receipt, err := s.Client.Receipt(ctx, of.cluster, client.Filter{Incarnation: of.incarnation})
		if err != nil {
			return nil, "", err
		}
		return receiptNodes(receipt.Items), receipt.Warning, nil
	}
	for _, state := range []model.State{model.Live, model.Released} {
		objects, err := s.Client.Objects(ctx, of.cluster, client.Filter{State: state})
		if err != nil {
			return nil, "", err
		}
		nodes = append(nodes, inventoryNodes(objects.Items)...)
	}
	return nodes, "", nil
}
