package lifecycle

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
)

// A cluster is at rest once it has no TrackedCluster and nothing more can come of
// it. It then has no goroutine and no watch, until a command or a new TrackedCluster wakes it.

func atRest(c *model.Cluster) bool {
	over := c.Phase.Ended() || c.Remaining() == 0 || c.Resource == "" || c.Tracking == model.HandedOff
	return over && c.Marks == model.AsRequested && (c.Tracking != model.Tracked || c.Resource == "")
}

// lingerTime is how long a goroutine waits for more to do before it ends.
const lingerTime = 2 * time.Second

// mayRest follows a pass.
func (p *pass) mayRest() bool {
	if p.orders.tc != nil || p.troubled || p.link != nil || p.journal.unchecked || !p.journal.loaded {
		return false
	}
	stored, err := p.journal.read()
	// One that another installation handles has to be looked at again.
	return err == nil && atRest(stored) && p.next > time.Minute
}

// retire takes a cluster out of the controller, unless someone has asked for it lately.
func (c *Controller) retire(cl *cluster) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(cl.wanted) < lingerTime || len(cl.inbox.commands) > 0 {
		return false
	}
	delete(c.clusters, cl.key)
	c.brake.forget(cl.key, c.Store.Now())
	c.leftovers.add(cl.key)
	return true
}

// leftovers are the clusters at rest that may have left objects. One goroutine looks after them all.
type leftovers struct {
	mu sync.Mutex
	// asked holds when the API server was last asked about each.
	asked map[model.Key]time.Time
}

func (l *leftovers) add(key model.Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.asked[key] = time.Now()
}

const leftoversEvery = 5 * time.Second

// tendLeftovers notes what has gone of the objects that clusters at rest have left, so that leaks and metrics stay true.
func (c *Controller) tendLeftovers(ctx context.Context) {
	l := &c.leftovers
	for pace.Sleep(ctx, leftoversEvery) {
		l.mu.Lock()
		all := maps.Clone(l.asked)
		l.mu.Unlock()
		for key, asked := range all {
			left, didAsk := c.lookAtLeftovers(ctx, key, asked)
			l.mu.Lock()
			if !left && l.asked[key].Equal(asked) {
				delete(l.asked, key)
			} else if didAsk {
				l.asked[key] = time.Now()
			}
			l.mu.Unlock()
		}
	}
}

// lookAtLeftovers costs no request while another's watches show the objects. Without such watches it asks, the less often
// the longer ago the removal and the last look were. Only inventoryd's own identity does: a credential ends with its TrackedCluster.
func (c *Controller) lookAtLeftovers(ctx context.Context, key model.Key, asked time.Time) (left, didAsk bool) {
	var stored *model.Cluster
	records, err := store.Get(c.Store, func(tx *store.Tx) []*model.Record {
		stored = tx.Cluster(key)
		return slices.Collect(tx.Records(key, store.Filter{Remaining: true}))
	})
	if err != nil || c.lease.err() != nil {
		return true, false
	}
	records = slices.DeleteFunc(records, func(r *model.Record) bool { return r.Target != c.HomeID })
	if len(records) == 0 || !atRest(stored) || !stored.Phase.Ended() || !c.usedOwnIdentity(stored) {
		return false, false
	}
	due := time.Since(asked) > min(time.Hour, time.Duration(c.Store.Now()-stored.EndedAt)/10)
	survey := c.home.Current()
	catalog, err := c.home.Catalog(ctx, time.Hour)
	if err != nil {
		return true, false
	}
	var gone []model.Event
	for _, r := range records {
		watched := survey.Watches(r.Ref) && survey.Fault(r.Ref) == nil
		if (watched && c.home.Cached(r.UID) != nil) || (!watched && !due) {
			continue
		}
		didAsk = true
		if c.isGone(ctx, catalog, r) {
			gone = append(gone, model.Event{Type: model.EventDeleted, Cluster: key, Object: r.Ref})
		}
	}
	if len(gone) > 0 && c.Home.Verify(ctx, c.HomeID) == nil {
		_ = c.Store.Update(ctx, func(tx *store.Tx) error { // if this fails, the next look finds them again
			for _, e := range gone {
				if r := tx.Record(key, e.Object.UID); r != nil && r.State != model.Gone {
					tx.Append(e)
				}
			}
			return nil
		})
	}
	return true, didAsk
}

func (c *Controller) usedOwnIdentity(stored *model.Cluster) bool {
	var spec v1alpha1.Spec
	return stored.Namespace == c.Namespace && json.Unmarshal([]byte(stored.LastSpec), &spec) == nil && spec.ServiceAccountName == "" && !spec.Remote()
}

func (c *Controller) isGone(ctx context.Context, catalog *kube.Catalog, r *model.Record) bool {
	kind := catalog.Kind(r.GroupKind())
	if kind == nil {
		ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
		defer cancel()
		_, err := c.Home.Metadata.Resource(kube.CRDs).Get(ctx, r.RecordedKind().Plural(), metav1.GetOptions{})
		return kube.Absent(err) && !kube.Builtin(r.Group) && !r.Aggregated
	}
	live, err := observe.Get(ctx, c.Home, kind, r.Namespace, r.Name)
	return kube.Absent(err) || (err == nil && live.UID != r.UID)
}
