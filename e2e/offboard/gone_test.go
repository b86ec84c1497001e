package offboard

import (
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// cursorsSaved is how long a daemon takes to store how far its watches have come.
const cursorsSaved = 3 * time.Second

func TestWhatHappensToAnAnchorDuringARestartIsReplayed(t *testing.T) {
	s := start(t)
	moved, deleted := s.cluster(""), s.cluster("")
	stays, goes := moved.One(world.PriorityClass(world.Name(), 1)), deleted.One(world.PriorityClass(world.Name(), 1))
	time.Sleep(cursorsSaved)
	s.Daemon.Kill()
	s.Patch(world.Stranger, moved.Anchor, `metadata: {annotations: {clusterctl.cluster.x-k8s.io/delete-for-move: ""}}`)
	s.Delete(moved.Anchor, deleted.Anchor)
	s.restart()
	s.AwaitGone(goes)
	moved.AwaitCondition(v1alpha1.ConditionAnchored, false, "AnchorMoved")
	s.AssertAlive(stays)
}

func TestARestoreOfEtcdEndsNoLivingMember(t *testing.T) {
	t.Parallel()
	home, member := world.Own(t, controlplane.Options{NoControllers: true}), world.Shared(t, "home")
	s := unstarted(t, home)
	stopped := unstarted(t, home) // its daemon is down during the restore
	var clusters []*world.Cluster
	for _, site := range []*site{s, stopped} {
		site.restart()
		credential := home.Create(member.KubeconfigSecret(world.Name(), member.Config))
		c := site.track(world.Home, world.Name(), "target: {kubeconfigSecretRef: {name: %s}}", credential.GetName())
		c.Target, clusters = member, append(clusters, c)
		c.AwaitPhase(model.Pending)
	}
	require.NoError(t, home.Snapshot(t.Context()))
	var made []*world.Object
	for _, c := range clusters {
		home.Create(world.ConfigMap(world.Home, c.Name))
		c.AwaitReady()
		made = append(made, c.One(world.PriorityClass(world.Name(), 1)))
	}
	stopped.Daemon.Kill()
	require.NoError(t, home.Restore(t.Context()))
	stopped.restart()
	for _, c := range clusters {
		c.AwaitCondition(v1alpha1.ConditionAnchored, false, "ServerRestored")
	}
	member.AssertAlive(made...)

	// Neither daemon is deaf afterwards.
	for _, c := range clusters {
		c.Anchor = home.Create(world.ConfigMap(world.Home, c.Name))
		c.AwaitReady()
		c.Remove()
	}
	member.AwaitGone(made...)
}

func TestAGracePeriodThatIsRaisedInTimeHoldsThoughTheWatchLags(t *testing.T) {
	t.Parallel()
	home := world.Shared(t, "home")
	var deaf atomic.Bool
	front := home.Front([]string{"configmaps", "namespaces", "trackedclusters"}, func(w http.ResponseWriter, r *http.Request, forward httputil.ReverseProxy) {
		if strings.HasSuffix(r.URL.Path, "/trackedclusters") {
			w = muted{w, &deaf}
		}
		forward.ServeHTTP(w, r)
	})
	s := unstarted(t, home)
	s.Daemon = world.NewDaemon(t, world.WriteKubeconfig(t, front))
	s.restart()
	c := s.cluster("")
	made := c.One(world.ConfigMap(c.Anchor.GetNamespace(), "made"))
	deaf.Store(true)
	s.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 1h}}")
	s.Delete(c.Anchor)
	world.Until(t, "the new deadline", func() bool {
		at := c.Status().RemoveAt
		return at != nil && time.Until(at.Time) > 30*time.Minute
	})
	s.AssertAlive(made)
}

func TestANewIncarnationIsPinnedWithACredentialThatIsAsNewAsItsAnchor(t *testing.T) {
	t.Parallel()
	home, member := world.Shared(t, "home"), world.Shared(t, "member")
	credential := home.KubeconfigSecret(world.Name(), home.Config)
	var stall atomic.Bool
	stalled, resume := make(chan struct{}), make(chan struct{})
	front := home.Front([]string{"configmaps", "namespaces", "secrets", "trackedclusters"}, func(w http.ResponseWriter, r *http.Request, forward httputil.ReverseProxy) {
		forward.ModifyResponse = func(*http.Response) error {
			if strings.HasSuffix(r.URL.Path, "/secrets/"+credential.GetName()) && stall.Swap(false) {
				close(stalled)
				<-resume
			}
			return nil
		}
		forward.ServeHTTP(w, r)
	})
	s := unstarted(t, home)
	s.Daemon = world.NewDaemon(t, world.WriteKubeconfig(t, front))
	s.restart()
	c := s.cluster("target: {kubeconfigSecretRef: {name: %s}}", s.Create(credential).GetName())
	earlier := c.Status().TargetID
	c.Remove()

	stall.Store(true)
	s.Patch(world.Stranger, c.Tracked, "spec: {removal: {gracePeriod: 1s}}")
	<-stalled
	s.Patch(world.Stranger, credential, "stringData: {value: %q}", home.KubeconfigSecret("", member.Config).Field("stringData", "value"))
	s.Create(world.ConfigMap(c.Anchor.GetNamespace(), c.Anchor.GetName()))
	close(resume)
	c.AwaitReady()
	require.NotEqual(t, earlier, c.Status().TargetID)
}

// muted drops what is written to it once it is told to.
type muted struct {
	http.ResponseWriter
	on *atomic.Bool
}

func (m muted) Write(p []byte) (int, error) {
	if m.on.Load() {
		return len(p), nil
	}
	return m.ResponseWriter.Write(p)
}

func (m muted) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func TestAMoveDuringARestartCallsARequestedRemovalOff(t *testing.T) {
	s := start(t)
	c := s.cluster("removal: {protect: true, gracePeriod: 1h}")
	s.Daemon.Post(c.Path+"/remove", nil)
	time.Sleep(cursorsSaved)
	s.Daemon.Kill()
	s.Patch(world.Stranger, c.Anchor, world.KeepMarker)
	s.Delete(c.Anchor)
	s.restart()
	c.AwaitCondition(v1alpha1.ConditionAnchored, false, "AnchorMoved")
}
