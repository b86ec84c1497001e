package world

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/model"
)

// process is `inventoryd serve` and its folder, across restarts.
type process struct {
	// Dir, Kubeconfig and Namespace are the flags of the next start.
	Dir, Kubeconfig, Namespace string
	binary                     string
	flags                      []string
	cmd                        *exec.Cmd
	exited                     <-chan struct{}
}

// Daemon is a process in one test's hands.
type Daemon struct {
	t testing.TB
	*process
}

// NewDaemon returns a daemon with a folder of its own, not yet started, that ends with the test.
func NewDaemon(t testing.TB, kubeconfig string) *Daemon {
	t.Helper()
	d := &Daemon{t, &process{binary: Binary(t), Dir: filepath.Join(shared.dir, Name()), Kubeconfig: kubeconfig, Namespace: Home}}
	d.logOnFailure()
	t.Cleanup(func() { assert.True(t, d.finish(), "the daemon raced or panicked") })
	return d
}

// Start returns once the API answers.
func (d *Daemon) Start(flags ...string) *Daemon {
	d.t.Helper()
	log, err := os.OpenFile(d.logPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(d.t, err)
	defer func() { _ = log.Close() }()
	cmd := exec.Command(d.binary, append([]string{"serve", "--kubeconfig", d.Kubeconfig, "--data-dir", d.Dir, "--namespace", d.Namespace}, flags...)...)
	cmd.Stdout, cmd.Stderr = log, log
	exited, err := controlplane.StartChild(cmd)
	require.NoError(d.t, err)
	d.cmd, d.exited, d.flags = cmd, exited, flags
	Until(d.t, "the daemon's API", func() bool {
		if !d.Running() {
			require.FailNow(d.t, "the daemon has exited", d.Log())
		}
		status, _ := d.Call(http.MethodGet, "/clusters", nil, nil)
		return status == http.StatusOK
	})
	return d
}

// Restart kills the daemon, if it runs, and starts it with these flags.
func (d *Daemon) Restart(flags ...string) {
	d.t.Helper()
	d.Kill()
	d.Start(flags...)
}

// Running tells whether the process is there.
func (p *process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// PID is the running process's.
func (p *process) PID() int { return p.cmd.Process.Pid }

// Signal sends one to the process, if it runs.
func (p *process) Signal(signal syscall.Signal) {
	if p.Running() {
		_ = p.cmd.Process.Signal(signal) // it may just have ended
	}
}

// Kill is a crash.
func (p *process) Kill() { p.end(syscall.SIGKILL) }

// Stop is an orderly end.
func (p *process) Stop() { p.end(syscall.SIGTERM) }

func (p *process) end(signal syscall.Signal) {
	p.Signal(signal)
	if p.cmd != nil {
		<-p.exited
	}
}

// finish kills the process, and tells whether its log is free of races and panics.
func (p *process) finish() bool {
	p.Kill()
	for _, sign := range []string{"WARNING: DATA RACE", "panic:", "fatal error:"} {
		if _, after, found := strings.Cut(p.Log(), sign); found {
			fmt.Printf("%s%.8000s\n", sign, after)
			return false
		}
	}
	return true
}

func (p *process) logPath() string { return p.Dir + ".log" }

// Log returns all that the daemon has written, over every start.
func (p *process) Log() string {
	log, _ := os.ReadFile(p.logPath()) // there is none before the first start
	return string(log)
}

func (d *Daemon) logOnFailure() {
	from := len(d.Log())
	d.t.Cleanup(func() {
		if log := d.Log(); d.t.Failed() {
			d.t.Logf("the daemon's log:\n%s", log[min(len(log), max(from, len(log)-6000)):])
		}
	})
}

// HTTP returns a client that reaches the daemon's socket under any host name.
func (p *process) HTTP() *http.Client {
	return &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(p.Dir, "inventoryd.sock"))
	}}}
}

// Call sends a request to a path under /v1. It decodes a good reply into out, if
// that is not nil, and returns the status, which is 0 if none came, and the text.
func (d *Daemon) Call(method, path string, in, out any) (status int, text string) {
	d.t.Helper()
	var body bytes.Buffer
	if in != nil {
		require.NoError(d.t, json.NewEncoder(&body).Encode(in))
	}
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, "http://inventoryd/v1"+path, &body)
	require.NoError(d.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := d.HTTP().Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	if out != nil && response.StatusCode < http.StatusMultipleChoices {
		require.NoError(d.t, json.Unmarshal(reply, out), "%s", reply)
	}
	return response.StatusCode, string(reply)
}

// Post sends a request that has to succeed.
func (d *Daemon) Post(path string, in any) {
	d.t.Helper()
	status, text := d.Call(http.MethodPost, path, in, nil)
	require.True(d.t, status >= http.StatusOK && status < http.StatusMultipleChoices, "POST %s: %d %s", path, status, text)
}

// Row has the fields that the items of the API's lists have in common.
type Row struct {
	UID, Group, Kind, Namespace, Name            string
	Origin, State, Action, Outcome, Reason, Type string
	Evidence, WasToStay                          string
	GoesWith                                     *model.Ref
	Anchor                                       bool
	Detail, User                                 string
	Seq                                          uint64
}

// Rows returns every page of a list. path may have a query.
func (d *Daemon) Rows(path string) (rows []Row) {
	d.t.Helper()
	if !strings.Contains(path, "?") {
		path += "?limit=500"
	}
	for next := ""; ; {
		var page struct {
			Items    []Row
			Continue string
		}
		status, text := d.Call(http.MethodGet, path+next, nil, &page)
		require.Equal(d.t, http.StatusOK, status, "GET %s: %s", path, text)
		rows, next = append(rows, page.Items...), "&continue="+url.QueryEscape(page.Continue)
		if page.Continue == "" {
			return rows
		}
	}
}

// Output is how a command ended.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// Run runs the binary with no kubeconfig in its environment.
func Run(t testing.TB, stdin string, args ...string) Output {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, Binary(t), args...)
	cmd.Dir = t.TempDir() // scan --clean writes a file
	cmd.Env = []string{"HOME=" + cmd.Dir, "PATH=" + os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(stdin), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(t, err)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// Run runs a command against this daemon's socket.
func (d *Daemon) Run(args ...string) Output {
	d.t.Helper()
	return Run(d.t, "", append([]string{"--data-dir", d.Dir}, args...)...)
}
