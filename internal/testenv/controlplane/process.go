package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"
)

const (
	pollInterval = 20 * time.Millisecond
	tailLines    = 15
)

var errPortTaken = errors.New("a port was taken")

// command is a program to run, and how to tell that it is ready.
type command struct {
	name, path string
	args, env  []string
	ready      func(context.Context) error
}

// process is a running command.
type process struct {
	command
	cmd    *exec.Cmd
	exited <-chan struct{}
}

// run starts c and waits until it is ready.
func (p *Plane) run(ctx context.Context, c command) error {
	log := p.file(c.name + ".log")
	proc, err := spawn(c, log)
	if err != nil {
		return fmt.Errorf("start %s: %w", c.name, err)
	}
	if err := proc.await(ctx, c.ready); err != nil {
		proc.kill()
		last := tail(log)
		if strings.Contains(last, "address already in use") {
			err = fmt.Errorf("%w: %w", errPortTaken, err)
		}
		return fmt.Errorf("start %s (%s): %w; its log ends:\n%s", c.name, c.path, err, last)
	}
	p.processes = append(p.processes, proc)
	return nil
}

func spawn(c command, logPath string) (*process, error) {
	log, err := os.Create(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()

	cmd := exec.Command(c.path, c.args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(slices.DeleteFunc(os.Environ(), configuresPrograms), c.env...)
	exited, err := StartChild(cmd)
	return &process{command: c, cmd: cmd, exited: exited}, err
}

// StartChild starts a command that does not outlive this process, and returns a
// channel that is closed once it has exited.
func StartChild(cmd *exec.Cmd) (<-chan struct{}, error) {
	cmd.SysProcAttr = childAttributes()
	started, exited := make(chan error), make(chan struct{})
	go func() {
		defer close(exited)
		// Linux sends Pdeathsig when the thread that started the child ends,
		// not the process. Holding the thread keeps Go from ending it early.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // cmd.ProcessState has the result
		}
	}()
	return exited, <-started
}

// configuresPrograms reports whether a variable could point a program at the
// user's own cluster or data.
func configuresPrograms(variable string) bool {
	return strings.HasPrefix(variable, "ETCD_") || strings.HasPrefix(variable, "KUBE")
}

func (p *process) await(ctx context.Context, ready func(context.Context) error) error {
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("it ended with %s", p.cmd.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("%w before it was ready: %w", ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

// kill does not ask first: the state is thrown away, and kube-apiserver can
// take a minute to stop while watches are open.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It fails only for a process that has ended.
	<-p.exited
}

func tail(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
