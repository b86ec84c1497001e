package scan

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/gc/roster"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Monitor records what a scan would find as leaks, and deletes nothing. It reads
// the daemon's watches of its own API server, and makes no request of its own.
type Monitor struct {
	MonitorConfig
	// session is nil if no preset's markers name their cluster.
	session *observe.Session

	mu sync.Mutex
	// sighted holds, by UID, the objects that have any clue.
	sighted map[string]sighted
}

// MonitorConfig says where to look, and for what.
type MonitorConfig struct {
	Store *store.Store
	Hub   *observe.Hub
	Home  observe.Target
	// Namespace is inventoryd's own, and Presets are those of --discover.
	Namespace string
	Presets   []string
	Log       *slog.Logger
}

type sighted struct {
	clues []clue
	at    time.Time
}

const (
	monitorEvery = 10 * time.Second
	// quietFor is how long a cluster's system must not have written. Its anchor may come after its first objects.
	quietFor = 20 * time.Second
)

// NewMonitor comes before the hub's first use.
func NewMonitor(config MonitorConfig) *Monitor {
	m := &Monitor{MonitorConfig: config, sighted: map[string]sighted{}}
	if slices.ContainsFunc(presets, func(p preset.Preset) bool { return p.Scannable() && !p.Member && slices.Contains(m.Presets, p.Name) }) {
		m.session = m.Hub.Open(m.Home)
		m.session.SetTap(m.tap)
	}
	return m
}

func (m *Monitor) tap(meta *model.Meta, o metav1.Object) {
	clues := cluesIn(meta.Kind.GroupKind, o)
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(clues) == 0 {
		delete(m.sighted, meta.UID)
	} else {
		m.sighted[meta.UID] = sighted{clues, time.Now()}
	}
}

// Run returns once ctx has ended. tracked has to know every TrackedCluster already.
func (m *Monitor) Run(ctx context.Context, tracked *roster.Roster) {
	if m.session == nil {
		m.warn(ctx, m.record(ctx, nil)) // what it reported under other flags is no longer followed
		return
	}
	defer m.session.Close()
	watching := false
	for ctx.Err() == nil {
		if !watching {
			_, err := m.session.WatchAll(ctx) // it lasts as long as the session
			watching = err == nil
			m.warn(ctx, err)
		}
		if watching && m.session.Err() == nil {
			if clusters, known := m.search(tracked); known {
				m.warn(ctx, m.record(ctx, clusters))
			}
		}
		pace.Sleep(ctx, monitorEvery)
	}
}

func (m *Monitor) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		m.Log.Warn("what untracked clusters have left could not be brought up to date", "error", err)
	}
}

// search returns the clusters that have certainly gone, unless some anchors cannot be read.
func (m *Monitor) search(tracked *roster.Roster) (gone []*Cluster, known bool) {
	survey := m.session.Current()
	s := newScanner(Options{Presets: m.Presets, MinAge: quietFor}, survey.Catalog())
	for uid, clues := range m.live() {
		if meta := m.session.Cached(uid); meta != nil {
			s.see(uid, clues, func() *model.Meta { return meta })
		}
	}
	for _, system := range s.systems {
		for _, kind := range system.census.Kinds() {
			s.faults[kind] = m.faultOf(survey, kind)
		}
		s.noteBlindness(system)
		if s.wants(system.Name) && system.blind != "" && !system.absent && system.census.Elsewhere() == "" {
			return nil, false
		}
	}
	if len(s.suspects) == 0 {
		return nil, true
	}
	var report Report
	_ = s.fill(&report, newTracking(tracked.All(), m.Home.ID)) // only AssumeGone can fail it
	// A daemon that is limited to some namespaces cannot see anchors in the others.
	return slices.DeleteFunc(report.Clusters, func(c *Cluster) bool { return c.Doubt != "" || !m.session.Covers(c.Namespace) }), true
}

// live returns the clues of each object, and forgets those that have gone.
func (m *Monitor) live() map[string][]clue {
	m.mu.Lock()
	all := maps.Clone(m.sighted)
	m.mu.Unlock()
	clues := make(map[string][]clue, len(all))
	for uid, s := range all {
		// The tap is shown an object a moment before the cache has it.
		if time.Since(s.at) < time.Minute || m.session.Cached(uid) != nil {
			clues[uid] = s.clues
			continue
		}
		m.mu.Lock()
		if m.sighted[uid].at.Equal(s.at) {
			delete(m.sighted, uid)
		}
		m.mu.Unlock()
	}
	return clues
}

// faultOf is nil if the cache shows all the anchors of a kind.
func (m *Monitor) faultOf(survey *observe.Survey, gk model.GroupKind) (err error) {
	kind := survey.Catalog().Kind(gk)
	if kind == nil {
		return nil
	}
	m.session.Read(func(view observe.View) {
		if crd := view.Named(model.CRD.Named("", kind.Plural())); crd != nil && crd.Terminating {
			err = fmt.Errorf("the CRD %s is being uninstalled", kind.Plural())
		}
	})
	namespaces := m.session.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		err = cmp.Or(err, survey.Fault(gk.Named(namespace, "")))
	}
	return err
}
