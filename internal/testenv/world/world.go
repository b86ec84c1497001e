// Package world is what the end-to-end tests run in: a real control plane, the
// built binary, and a stand-in for the system that creates a cluster's objects.
package world

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The names that the tests share.
const (
	// Home is inventoryd's own namespace.
	Home = "inventoryd-system"
	// Marker is the label by which the system marks objects, and Manager its field manager.
	Marker  = "example.com/cluster"
	Manager = "example-operator"
	// Stranger is the field manager of everyone else.
	Stranger = "someone-else"
)

// Patience is how long a test waits for anything. It is long because a passing test never uses it up.
const Patience = 90 * time.Second

// shared is what the tests of one package have in common. Main tidies it up.
var shared struct {
	mu      sync.Mutex
	dir     string
	binary  string
	planes  map[string]*plane
	daemon  *process
	numbers atomic.Int64
}

// Main is a package's TestMain.
func Main(m *testing.M) {
	var err error
	shared.dir, err = os.MkdirTemp("", "inv-")
	if err != nil {
		panic(err)
	}
	code := m.Run()
	if shared.daemon != nil && !shared.daemon.finish() {
		code = 1
	}
	for _, p := range shared.planes {
		p.Stop()
	}
	_ = os.RemoveAll(shared.dir)
	os.Exit(code)
}

// World is one test's view.
type World struct {
	T testing.TB
	*Kube
	Daemon *Daemon
}

// New returns the package's control plane and its daemon, running with the
// default flags. Tests that leave the daemon alone may run in parallel.
func New(t testing.TB) *World {
	t.Helper()
	kube := Shared(t, "home")
	binary := Binary(t)
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.daemon == nil {
		shared.daemon = &process{binary: binary, Dir: filepath.Join(shared.dir, "data"), Kubeconfig: kube.Kubeconfig, Namespace: Home}
	}
	d := &Daemon{t, shared.daemon}
	if !d.Running() || len(d.flags) > 0 {
		d.Restart()
	}
	d.logOnFailure()
	return &World{t, kube, d}
}

// Name returns a name that no other test of the package has used.
func Name() string { return fmt.Sprintf("n%d", shared.numbers.Add(1)) }

// Binary builds inventoryd once, with the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.binary == "" {
		path := filepath.Join(shared.dir, "inventoryd")
		args := []string{"build", "-ldflags=-s -w", "-o", path}
		if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
			args = append(args, "-race")
		}
		out, err := exec.CommandContext(context.Background(), "go", append(args, "inventoryd.dev/inventoryd/cmd/inventoryd")...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		shared.binary = path
	}
	return shared.binary
}

// Until waits for a condition.
func Until(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(25 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out waiting for %s", what)
	}
}

// Holds checks for a while that a condition stays true. It is for what must not happen.
func Holds(t testing.TB, what string, d time.Duration, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(d); assert.True(t, condition(), what) && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
	}
}
