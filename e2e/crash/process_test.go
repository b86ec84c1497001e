package crash

import (
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

// point is where in the daemon's work a kill lands.
type point string

const (
	starting   point = "starting"
	recording  point = "recording"
	syncing    point = "syncing"
	collecting point = "collecting"
	reporting  point = "writing a status"
	// elsewhere is for a round whose point never came.
	elsewhere point = "elsewhere"
	nowhere   point = ""
)

var points = []point{starting, recording, syncing, collecting, reporting, elsewhere}

// trigger says when to kill: at the count-th step of a point.
type trigger struct {
	point point
	count int32
	// early kills before a request reaches the API server. Otherwise the kill comes after the server
	// has answered: before the daemon has the answer or, with a delay, while it acts on it.
	early bool
	delay time.Duration
}

// life is one run of the daemon.
type life struct {
	trigger
	steps atomic.Int32
	// begun and ended count its requests, watches aside.
	begun, ended atomic.Int64
	cmd          *exec.Cmd
	exited       <-chan struct{}
	once         sync.Once
	starting     sync.Mutex
	// killedAt is set before the process ends, unless it ends by itself.
	killedAt atomic.Pointer[point]
}

func launch(t *testing.T, d *world.Daemon, at trigger, current *atomic.Pointer[life]) *life {
	// The daemon of the harness looks for races and panics in this file.
	log, err := os.OpenFile(d.Dir+".log", os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(t, err)
	defer log.Close()
	l := &life{trigger: at, cmd: exec.Command(world.Binary(t), "serve", "--kubeconfig", d.Kubeconfig, "--data-dir", d.Dir, "--namespace", d.Namespace)}
	l.cmd.Stdout, l.cmd.Stderr = log, log
	// Its first request waits until it can be killed.
	l.starting.Lock()
	defer l.starting.Unlock()
	current.Store(l)
	l.exited, err = controlplane.StartChild(l.cmd)
	require.NoError(t, err)
	return l
}

func (l *life) kill(at point) {
	l.once.Do(func() {
		l.killedAt.Store(&at)
		_ = l.cmd.Process.Kill() // it may have ended by itself, which the round reports
	})
	<-l.exited
}

func (l *life) over() bool {
	select {
	case <-l.exited:
		return true
	default:
		return false
	}
}

// due counts a step, and tells whether the kill is to come at it.
func (l *life) due(at point) bool {
	return l != nil && at != nowhere && at == l.point && l.steps.Add(1) == l.count
}

func (l *life) fire() {
	if l.delay == 0 {
		l.kill(l.point)
	} else {
		time.AfterFunc(l.delay, func() { l.kill(l.point) })
	}
}

// busy counts a request, until the function that it returns is called.
func (l *life) busy() (done func()) {
	l.starting.Lock()
	defer l.starting.Unlock()
	l.begun.Add(1)
	return func() { l.ended.Add(1) }
}

// linger waits for the kill, or until the daemon has fallen silent without coming to its point.
func (l *life) linger() {
	for seen, deadline := int64(-1), time.Now().Add(5*time.Second); time.Now().Before(deadline); {
		begun := l.begun.Load()
		if begun == seen && l.ended.Load() == begun {
			return
		}
		seen = begun
		select {
		case <-l.exited:
			return
		case <-time.After(75 * time.Millisecond):
		}
	}
}
