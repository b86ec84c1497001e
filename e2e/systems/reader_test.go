package systems

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/programs"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

const checkout = "../.."

// typed is a command of a page, and the lines of output that the page shows for it.
type typed struct {
	command string
	shown   []string
}

var codeBlock = regexp.MustCompile("(?s)```(sh|console)\n(.*?)```")

// commandsOf takes every line of an sh block, and those of a console block that start with a prompt.
func commandsOf(page string) (commands []typed) {
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		for line := range strings.Lines(strings.ReplaceAll(block[2], "\\\n", "")) {
			line, prompted := strings.CutPrefix(strings.TrimSpace(line), "$ ")
			switch {
			case line == "" || line == "...":
			case prompted || block[1] == "sh":
				command, _, _ := strings.Cut(line, "  #")
				commands = append(commands, typed{command: strings.TrimSpace(command)})
			default:
				last := &commands[len(commands)-1]
				last.shown = append(last.shown, line)
			}
		}
	}
	return commands
}

// reader types a page's commands into a shell, in a folder that stands for the clone.
type reader struct {
	t   *testing.T
	dir string
	env []string
	// exported holds the commands that have changed the shell's environment.
	exported string
	// standIns play the systems. Each takes the place of the command that is its key.
	standIns map[string]func()
	daemon   *exec.Cmd
	exited   <-chan struct{}
}

func newReader(t *testing.T, k, member *world.Kube, standIns map[string]func()) *reader {
	dir, err := os.MkdirTemp("", "guide-") // a socket's path has to be short
	require.NoError(t, err)
	r := &reader{t: t, dir: dir, standIns: standIns}
	t.Cleanup(func() {
		r.stopDaemon()
		_ = os.RemoveAll(dir)
	})
	deploy, err := filepath.Abs(checkout + "/deploy")
	require.NoError(t, err)
	links := map[string]string{"bin/inventoryd": world.Binary(t), "deploy": deploy, "karmada.config": k.Kubeconfig, "member.config": member.Kubeconfig, "host.config": k.Kubeconfig}
	for _, name := range []string{"kubectl", "helm"} {
		links["bin/"+name], err = programs.Find(t.Context(), name)
		require.NoError(t, err)
	}
	require.NoError(t, os.Mkdir(filepath.Join(dir, "bin"), 0o700))
	for name, target := range links {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, name)))
	}
	r.env = []string{"HOME=" + dir, "PATH=" + dir + "/bin:" + os.Getenv("PATH"), "KUBECONFIG=" + k.Kubeconfig, "REGISTRY=example.com", "GORACE=atexit_sleep_ms=0"}
	return r
}

// rehearsals turn what needs a registry or a node into a check of its targets, flags and values.
var rehearsals = map[*regexp.Regexp]string{
	regexp.MustCompile(`^make `):                                 `make -n -C "$$(dirname "$$(readlink deploy)")" `,
	regexp.MustCompile(`^skopeo .*`):                             "true",
	regexp.MustCompile(`^helm install inventoryd `):              "helm template inventoryd ",
	regexp.MustCompile(`^kubectl create namespace inventoryd.*`): "$0 --dry-run=client",
	regexp.MustCompile(`^kubectl .* exec \S+ -- (.*)`):           "$1 --help",
}

func (r *reader) follow(page string) {
	text, err := os.ReadFile(filepath.Join(checkout, page))
	require.NoError(r.t, err)
	commands := commandsOf(string(text))
	require.NotEmpty(r.t, commands)
	for _, c := range commands {
		for pattern, rehearsal := range rehearsals {
			c.command = pattern.ReplaceAllString(c.command, rehearsal)
		}
		switch standIn := r.standIns[c.command]; {
		case standIn != nil:
			standIn()
		case strings.HasPrefix(c.command, "export ") || strings.HasPrefix(c.command, "unset "):
			r.exported += c.command + "\n"
		case strings.HasSuffix(c.command, " &"):
			r.startDaemon(strings.TrimSuffix(c.command, " &"))
		case c.command == "kill $! && wait":
			r.stopDaemon()
		default:
			r.run(c)
		}
	}
}

func (r *reader) shell(command string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", r.exported+command)
	cmd.Dir, cmd.Env = r.dir, r.env
	return cmd
}

func (r *reader) startDaemon(command string) {
	var err error
	r.daemon = r.shell("exec " + command)
	r.exited, err = controlplane.StartChild(r.daemon)
	require.NoError(r.t, err)
	r.run(typed{command: "inventoryd clusters"})
}

func (r *reader) stopDaemon() {
	if r.daemon != nil {
		_ = r.daemon.Process.Signal(syscall.SIGTERM) // it may have ended
		<-r.exited
		r.daemon = nil
	}
}

// onlyAsks matches the commands that a reader would type again while the daemon catches up.
var onlyAsks = regexp.MustCompile(`^inventoryd (clusters|plan)\b`)

func (r *reader) run(c typed) {
	for deadline := time.Now().Add(world.Patience); ; time.Sleep(250 * time.Millisecond) {
		out, err := r.shell(c.command).CombinedOutput()
		if err == nil {
			err = shows(string(out), c.shown)
		}
		if err == nil || !onlyAsks.MatchString(c.command) || time.Now().After(deadline) {
			require.NoError(r.t, err, "$ %s\n%s", c.command, out)
			return
		}
	}
}

// counts differ between runs, but for zero.
var counts = regexp.MustCompile(`\b[1-9][0-9]*\b`)

// shows checks that the output has the lines in that order, whatever the width of its columns.
func shows(output string, lines []string) error {
	plain := func(line string) string { return counts.ReplaceAllString(strings.Join(strings.Fields(line), " "), "N") }
	rest := strings.Split(output, "\n")
	for _, line := range lines {
		i := slices.IndexFunc(rest, func(printed string) bool { return plain(printed) == plain(line) })
		if i < 0 {
			return fmt.Errorf("the page shows a line that was not printed there: %s", line)
		}
		rest = rest[i+1:]
	}
	return nil
}
