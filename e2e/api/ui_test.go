package api_test

import (
	"html"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func view(t *testing.T, url string) string {
	t.Helper()
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, "%s", body)
	return html.UnescapeString(string(body))
}

func TestThePageShowsARealPlanAndNoSecretsValue(t *testing.T) {
	w := parallel(t)
	c, ns := w.Cluster(""), w.NewNamespace()
	secret := c.One(world.Make("v1", "Secret", ns, "registry").With(
		`stringData: {password: hunter2}, metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"password":"hunter2"}'}}`))
	w.Create(world.Deployment(ns, "theirs", 0).With("spec: {template: {spec: {imagePullSecrets: [{name: registry}]}}}"))

	url := world.Page(t, nil, c.Name, "--no-open", "--data-dir", w.Daemon.Dir)
	assert.Regexp(t, `^http://127\.0\.0\.1:\d+/\w{26}/clusters/`+world.Home+"/"+c.Name+"$", url)
	base, _, _ := strings.Cut(url, "/clusters/")
	plan, object := view(t, url), view(t, base+"/objects/"+secret.UID())
	assert.Contains(t, plan, `name=theirs&namespace=`+ns+`">Deployment/`+ns+`/theirs</a>`)
	assert.Contains(t, object, "--data-dir "+w.Daemon.Dir)
	assert.NotRegexp(t, "hunter2|aHVudGVyMg", plan+object+view(t, url+"?view=inventory"))
}

func TestUIOpensABrowserUnlessToldNotTo(t *testing.T) {
	w, bin := parallel(t), t.TempDir()
	opened := filepath.Join(bin, "opened")
	for _, opener := range []string{"xdg-open", "open"} {
		require.NoError(t, os.WriteFile(filepath.Join(bin, opener), []byte("#!/bin/sh\necho \"$1\" >>"+opened+"\n"), 0o700))
	}
	view(t, world.Page(t, []string{"PATH=" + bin}, "--data-dir", w.Daemon.Dir, "--no-open"))
	url := world.Page(t, []string{"PATH=" + bin}, "--data-dir", w.Daemon.Dir)
	var calls []byte
	world.Until(t, "the browser", func() bool {
		calls, _ = os.ReadFile(opened)
		return len(calls) > 0
	})
	assert.Equal(t, url+"\n", string(calls))
}

func TestUIPrintsNoURLThatLeadsNowhere(t *testing.T) {
	w := parallel(t)
	for code, out := range map[int]world.Output{
		2: w.Daemon.Run("ui", "--no-open", "--port", "70000"),
		3: w.Daemon.Run("ui", "--no-open", world.Home+"/typo"),
		6: world.Run(t, "", "ui", "--no-open", "--data-dir", t.TempDir()),
	} {
		assert.Equal(t, code, out.Code, out.Stderr)
		assert.Empty(t, out.Stdout)
	}
}

func TestOnlyAScansReportComesAsHTML(t *testing.T) {
	w := parallel(t)
	assert.Contains(t, ok(t, world.Run(t, "", "scan", "-o", "html", "--kubeconfig", w.Kubeconfig)), "</html>")
	assert.Equal(t, 2, world.Run(t, "", "scan", "-o", "html", "--clean", "--kubeconfig", w.Kubeconfig).Code)
	assert.Equal(t, 2, w.Daemon.Run("clusters", "-o", "html").Code)
}
