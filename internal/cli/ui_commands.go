package cli

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"inventoryd.dev/inventoryd/api/web"
)

// daemonName says which daemon a command talks to.
func (a *app) daemonName(cmd *cobra.Command) string {
	if a.viaSocket(cmd) {
		return absolute(a.dataDir)
	}
	return cmp.Or(a.remote.server.Host, a.contextName())
}

func (a *app) contextName() string {
	config, _ := a.clientConfig().RawConfig() // without one there is no context to name
	return cmp.Or(a.context, config.CurrentContext)
}

// pageCommands names the daemon and the context in full. A command is pasted later and in another
// shell, where the folder, the environment and the current context may all differ. It leaves out --token.
func (a *app) pageCommands(cmd *cobra.Command) web.Commands {
	commands := web.Commands{Program: cmd.Root().DisplayName()}
	server, daemon := a.remote.server, a.remote.daemon
	// Unless the daemon is found through it, nothing says that the current context is the daemon's.
	commands.KubeFlags = flagList("--kubeconfig", absolute(a.kubeconfig), "--context", a.context)
	switch {
	case a.viaSocket(cmd):
		commands.DaemonFlags = flagList("--data-dir", absolute(a.dataDir))
	case server.Host != "":
		commands.DaemonFlags = flagList("--server", server.Host, "--certificate-authority", absolute(server.CAFile), "--token-file", absolute(server.BearerTokenFile))
		if server.Insecure {
			commands.DaemonFlags = append(commands.DaemonFlags, "--insecure-skip-tls-verify")
		}
	default:
		commands.KubeFlags = a.kubeFlags()
		commands.DaemonFlags = flagList("--daemon-namespace", cmp.Or(daemon.Namespace, os.Getenv(namespaceVariable)), "--shard", daemon.Shard)
	}
	commands.DaemonFlags = append(commands.DaemonFlags, commands.KubeFlags...)
	return commands
}

// kubeFlags lead to the API server that the kubeconfig leads to now.
func (a *app) kubeFlags() []string {
	path := a.kubeconfig
	// The flag takes one file, and the variable may list several.
	if files := filepath.SplitList(os.Getenv(clientcmd.RecommendedConfigPathEnvVar)); path == "" && len(files) == 1 {
		path = files[0]
	}
	return flagList("--kubeconfig", absolute(path), "--context", a.contextName())
}

// flagList takes flags and values in turn, and drops the flags that have none.
func flagList(pairs ...string) (list []string) {
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			list = append(list, pairs[i], pairs[i+1])
		}
	}
	return list
}

func absolute(path string) string {
	whole, err := filepath.Abs(path)
	if path == "" || err != nil {
		return path
	}
	return whole
}

var userInURL = regexp.MustCompile(`^(\w+://)?[^/]*@`)

// withoutUser drops the name and password that a server's address may hold.
func withoutUser(address string) string { return userInURL.ReplaceAllString(address, "$1") }
