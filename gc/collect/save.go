package collect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/gc/plan"
	"inventoryd.dev/inventoryd/gc/undo"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
)

// Save returns once manifests are durable. Given none, it fails if it is sure to with some.
// It is called from several goroutines.
type Save func(context.Context, []undo.Manifest) error

// errCannotSave is for a failure of Save, as opposed to one of the target.
var errCannotSave = errors.New("nothing is deleted unless its manifest is saved for undo, or removal.undoFor is 0s")

// batchSize is how many bytes of bodies are held before they are saved.
const batchSize = 4 << 20

// saver saves the manifests of one server's objects. Nil saves nothing, and has every version.
type saver struct {
	session *observe.Session
	rules   *match.Rules
	save    Save

	mu sync.Mutex
	// versions holds, by UID, the resourceVersion that was saved last.
	versions map[string]string
}

func newSaver(save Save, session *observe.Session, rules *match.Rules) *saver {
	if save == nil {
		return nil
	}
	return &saver{session: session, rules: rules, save: save, versions: map[string]string{}}
}

// has tells whether this very version is saved.
func (s *saver) has(m *model.Meta) bool { return s == nil || s.version(m.UID) == m.ResourceVersion }

func (s *saver) version(uid string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.versions[uid]
}

func (s *saver) flush(ctx context.Context, manifests []undo.Manifest) error {
	if len(manifests) == 0 {
		return nil
	}
	if err := s.save(ctx, manifests); err != nil {
		return fmt.Errorf("%w; %w", err, errCannotSave)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range manifests {
		s.versions[m.UID] = m.ResourceVersion
	}
	return nil
}

// saveAll saves some deletes' objects as they are now, and all that those take along. goes tells whether the plan
// deletes an object. unread holds, by a verdict's UID, why some of that could not be read.
func (s *saver) saveAll(ctx context.Context, deletes []*plan.Verdict, goes func(uid string) bool) (unread map[string]error, _ error) {
	if s == nil {
		return nil, nil
	}
	wanted, takenBy := map[string]*model.Meta{}, map[string][]string{}
	for _, v := range deletes {
		for _, m := range takenAlong(v, goes) {
			if !undo.Remade(m) && !m.Terminating && s.version(m.UID) == "" {
				wanted[m.UID], takenBy[m.UID] = m, append(takenBy[m.UID], v.UID)
			}
		}
		if !s.has(v.Live) && !v.Live.Terminating {
			wanted[v.UID], takenBy[v.UID] = v.Live, append(takenBy[v.UID], v.UID)
		}
	}
	var batch []undo.Manifest
	var size int
	var failure error
	failed, err := s.session.Manifests(ctx, slices.Collect(maps.Values(wanted)), s.rules, func(m *model.Meta, resourceVersion string, item []byte) {
		if failure != nil {
			return
		}
		batch, size = append(batch, undo.ManifestOf(m, s.session.ID, resourceVersion, item)), size+len(item)
		if size >= batchSize {
			failure = s.flush(ctx, batch)
			batch, size = nil, 0
		}
	})
	if err != nil || failure != nil {
		return nil, cmp.Or(err, failure)
	}
	unread = map[string]error{}
	for uid, err := range failed {
		for _, taker := range takenBy[uid] {
			unread[taker] = fmt.Errorf("read the manifest of %s for undo: %w", wanted[uid].Ref(), err)
		}
	}
	return unread, s.flush(ctx, batch)
}

// check tells whether manifests could be saved now.
func (s *saver) check(ctx context.Context) error {
	if s == nil {
		return nil
	}
	if err := s.save(ctx, nil); err != nil {
		return fmt.Errorf("%w; %w", err, errCannotSave)
	}
	return nil
}

// saveOrFail is saveAll for deletes that go together or not at all.
func (s *saver) saveOrFail(ctx context.Context, deletes []plan.Verdict, goes func(uid string) bool) error {
	pointers := make([]*plan.Verdict, len(deletes))
	for i := range deletes {
		pointers[i] = &deletes[i]
	}
	unread, err := s.saveAll(ctx, pointers, goes)
	for _, v := range deletes {
		err = cmp.Or(err, unread[v.UID])
	}
	return err
}

// takenAlong returns what goes with an object. That includes the dependents that are
// cut loose only to go in their own turn, since they will have lost the ownerReference by then.
func takenAlong(v *plan.Verdict, goes func(uid string) bool) (taken []*model.Meta) {
	var seen map[string]bool
	for i, at := 0, v.Live; ; i++ {
		for e := range v.Graph.From(at.UID, graph.Takes) {
			spared := (v.Orphan && i == 0 && e.Link == graph.Owner) || slices.Contains(v.Cut, e)
			if seen[e.To.UID] || (spared && !goes(e.To.UID)) {
				continue
			}
			if seen == nil {
				seen = map[string]bool{}
			}
			seen[e.To.UID], taken = true, append(taken, e.To)
		}
		if i == len(taken) {
			return taken
		}
		at = taken[i]
	}
}

// saveLatest saves an object as it is now, and returns that version, or nil if the object has gone.
func (s *saver) saveLatest(ctx context.Context, m *model.Meta) (latest *model.Meta, err error) {
	var manifests []undo.Manifest
	byName := metav1.ListOptions{FieldSelector: kube.NameSelector(m.Name)}
	err = s.session.Conn.EachRaw(ctx, m.Kind, m.Namespace, byName, func(body json.RawMessage) error {
		var o unstructured.Unstructured
		if err := utiljson.Unmarshal(body, &o.Object); err != nil || string(o.GetUID()) != m.UID {
			return err
		}
		latest = observe.MetaOf(m.Kind, &o)
		manifests = append(manifests, undo.ManifestOf(latest, s.session.ID, latest.ResourceVersion, body))
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read the manifest of %s for undo: %w", m.Ref(), err)
	}
	return latest, s.flush(ctx, manifests)
}

// SaveDeletes hands save the manifests of all that a plan would delete or take along, and deletes nothing.
func (p Planner) SaveDeletes(ctx context.Context, verdicts []plan.Verdict, save Save) error {
	deletes := plan.Deletes(verdicts)
	return newSaver(save, p.Tracker.Session, p.Tracker.Rules()).saveOrFail(ctx, deletes, among(deletes))
}

func among(verdicts []plan.Verdict) func(uid string) bool {
	uids := make(map[string]bool, len(verdicts))
	for _, v := range verdicts {
		uids[v.UID] = true
	}
	return func(uid string) bool { return uids[uid] }
}
