package kube

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const kubeconfig = `apiVersion: v1
kind: Config
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {token: hunter2}}]
`

func TestAKubeconfigAsPeopleSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(kubeconfig)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean": kubeconfig, "a byte-order mark": "\uFEFF" + kubeconfig, "UTF-16": utf16,
		"CRLF":                      strings.ReplaceAll(kubeconfig, "\n", "\r\n"),
		"no current context":        strings.Replace(kubeconfig, "current-context: c\n", "", 1),
		"a newline after the token": strings.Replace(kubeconfig, "hunter2", `"hunter2\n"`, 1),
	} {
		config, err := ConfigFromKubeconfig([]byte(text), "")
		require.NoError(t, err, name)
		assert.Equal(t, [2]string{"https://127.0.0.1:1", "hunter2"}, [2]string{config.Host, config.BearerToken}, name)
	}
}

func TestAKubeconfigRunsNothingAndReadsNothing(t *testing.T) {
	user := func(field string) string {
		return strings.Replace(kubeconfig, "token: hunter2", "token: hunter2, "+field, 1)
	}
	for want, text := range map[string]string{
		"exec":                           user("exec: {command: hunter2}"),
		"auth-provider":                  user("auth-provider: {name: oidc}"),
		"tokenFile":                      user("tokenFile: token"),
		"client-key":                     user("client-key: key"),
		"client-certificate":             user("client-certificate: certificate"),
		"certificate-authority":          strings.Replace(kubeconfig, "server:", "certificate-authority: ca, server:", 1),
		"a password":                     strings.Replace(kubeconfig, "https://", "https://u:hunter2@", 1),
		"not a valid kubeconfig":         "users: hunter2: [",
		"at or just after line 5":        strings.Replace(kubeconfig, "hunter2", "hunter2: [}", 1) + "a: b\n",
		"field users has the wrong type": "users: hunter2",
		"is not base64":                  user("client-key-data: hunter2!"),
		"encoded twice":                  base64.StdEncoding.EncodeToString([]byte(kubeconfig)),
		"kind Config":                    "apiVersion: v1\nkind: hunter2",
		"current-context":                strings.Replace(kubeconfig, "current-context: c", "current-context: other", 1),
	} {
		_, err := ConfigFromKubeconfig([]byte(text), "")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
