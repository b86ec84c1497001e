package web

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func TestOnlyTheSecretAtTheOwnHostGetsIn(t *testing.T) {
	f := newFixture(t)
	_, port, _ := strings.Cut(f.Address, ":")
	for name, tc := range map[string]struct {
		method, host, path string
		want               int
	}{
		"the printed URL":        {http.MethodGet, f.Address, f.base + "/", http.StatusOK},
		"a file":                 {http.MethodHead, f.Address, f.base + "/static/page.css", http.StatusOK},
		"no secret":              {http.MethodGet, f.Address, "/", http.StatusForbidden},
		"a file with no secret":  {http.MethodGet, f.Address, "/static/page.css", http.StatusForbidden},
		"a part of the secret":   {http.MethodGet, f.Address, f.base[:len(f.base)-1] + "/", http.StatusForbidden},
		"more than the secret":   {http.MethodGet, f.Address, f.base + "x/", http.StatusForbidden},
		"another start's secret": {http.MethodGet, f.Address, New(f.Options).base + "/", http.StatusForbidden},
		"another host":           {http.MethodGet, "example.com:" + port, f.base + "/", http.StatusForbidden},
		"another port":           {http.MethodGet, "127.0.0.1:1", f.base + "/", http.StatusForbidden},
		"a write":                {http.MethodPost, f.Address, f.base + "/clusters/home/dev", http.StatusMethodNotAllowed},
		"the daemon's own API":   {http.MethodGet, f.Address, f.base + "/v1/backup", http.StatusNotFound},
		"a template":             {http.MethodGet, f.Address, f.base + "/templates/fleet.html", http.StatusNotFound},
	} {
		request, reply := httptest.NewRequest(tc.method, tc.path, nil), httptest.NewRecorder()
		request.Host = tc.host
		f.ServeHTTP(reply, request)
		assert.Equal(t, tc.want, reply.Code, name)
		assert.Equal(t, "no-referrer", reply.Header().Get("Referrer-Policy"), name)
		assert.Contains(t, reply.Header().Get("Content-Security-Policy"), "default-src 'none'", name)
		assert.NotContains(t, reply.Header().Get("Content-Security-Policy"), "unsafe", name)
		if tc.want == http.StatusForbidden {
			assert.NotContains(t, reply.Body.String(), f.base[1:], name)
		}
	}
}

const hostile = "<script>alert(1)</script>\"'&{{.}}\u202e"

func TestEveryLinkLeadsToAWholeViewInWhichMarkupIsText(t *testing.T) {
	f := newFixture(t)
	object := model.Ref{UID: "u1", Kind: "Role", Namespace: hostile, Name: hostile}
	made := creates("dev", object)
	made.Facts.Evidence, made.User = hostile, hostile
	f.append(enters("dev", model.ClusterState{Phase: model.Blocked, Cause: model.CauseStuck, Message: hostile}), made, then(made, model.EventLeaked, model.ReasonStuck, hostile))
	f.plan = func() ([]wire.Verdict, error) {
		return []wire.Verdict{{Ref: object, Origin: model.Created, Action: model.Keep, Reason: model.ReasonInUse, Detail: hostile, KeptFor: new(ref("Pod", "ns", hostile))}}, nil
	}
	queue := []string{f.base + "/", f.base + "/?q=" + url.QueryEscape(hostile), f.base + "/clusters/home/dev?kind=" + url.QueryEscape(hostile)}
	seen, shown := map[string]bool{}, 0
	for i := 0; i < len(queue); i++ {
		status, view := f.fetch(queue[i])
		require.Contains(t, []int{http.StatusOK, http.StatusBadRequest}, status, queue[i])
		require.Contains(t, view, "</html>", queue[i])
		require.NotContains(t, view, "<script>alert", queue[i])
		require.NotContains(t, view, "\u202e", queue[i])
		require.NotContains(t, view, "ZgotmplZ", queue[i])
		if strings.Contains(view.text(), strings.TrimSuffix(hostile, "\u202e")+`\u202e`) {
			shown++
		}
		for _, target := range view.links("") {
			require.True(t, target == "" || strings.HasPrefix(target, f.base+"/"), "%s leads away", target)
			address, err := url.Parse(target)
			require.NoError(t, err)
			same := place{address.Path, address.Query()}.with("read", "").String()
			if target != "" && !seen[same] {
				seen[same], queue = true, append(queue, target)
			}
		}
	}
	assert.Greater(t, shown, 15)
}

func TestACommandInAMessageIsCodeAndStillText(t *testing.T) {
	assert.EqualValues(t, "It needs <code>&lt;b&gt;$1</code> or `.", sentence("it needs `<b>$1` or `"))
	assert.EqualValues(t, "alice asked.", sentence("alice asked"))
}

func TestAShellReadsEachWordBack(t *testing.T) {
	words := []string{"home/dev", "", "a b", "it's", "$(date)`date`", "*", "~", "=ls", "a;b", "line\nbreak", "\x1b[201~", "é\u202e", "\xff\x01", hostile}
	line := shellWords(words)
	assert.NotRegexp(t, `[[:cntrl:]]`, line)
	out, err := exec.Command("bash", "-c", `printf '%s\0' `+line).Output()
	require.NoError(t, err)
	assert.Equal(t, strings.Join(words, "\x00")+"\x00", string(out))
}

func TestEmptyAndFailedViewsSayWhatToDo(t *testing.T) {
	f := newFixture(t)
	assertInOrder(t, f.view("/"), "No clusters yet", "inventoryd scan --context prod")
	assertInOrder(t, f.view("/objects?kind=Secret&name=x"), "No record of Secret/x")
	f.append(enters("dev", model.ClusterState{Phase: model.Pending}))
	assertInOrder(t, f.view("/"), "Nothing needs you", "None is scheduled")
	assertInOrder(t, f.view("/?q=nope"), "No cluster matches", "show them all")
	assertInOrder(t, f.view("/clusters/home/dev"), "No objects", "spec.match")

	f.plan = func() ([]wire.Verdict, error) { return nil, errors.New("the target does not answer") }
	failed := f.view("/clusters/home/dev")
	assertInOrder(t, failed, "Pending", "The target does not answer", "reload")
	assert.NotContains(t, failed.text(), "No objects", "unknown is not absent")

	for _, path := range []string{"/clusters/home/typo", "/objects/unknown", "/nothing"} {
		status, view := f.fetch(f.base + path)
		assert.Equal(t, http.StatusNotFound, status, path)
		assertInOrder(t, view, "Not found", "Go to the fleet")
	}
	require.NoError(t, f.daemon.Close())
	status, view := f.fetch(f.base + "/")
	assert.Equal(t, http.StatusBadGateway, status)
	assertInOrder(t, view, "The daemon does not answer", "Check that it runs")
}

func TestAClusterShowsWhileItsPlanIsRead(t *testing.T) {
	f, read := newFixture(t), make(chan struct{})
	f.append(enters("dev", model.ClusterState{Phase: model.Scheduled, RemoveAt: model.At(time.Now().Add(3 * time.Hour))}))
	f.plan = func() ([]wire.Verdict, error) {
		<-read
		return []wire.Verdict{deletion(ref("Secret", "ns", "last"))}, nil
	}
	response, err := http.Get(f.url + f.base + "/clusters/home/dev")
	require.NoError(t, err)
	defer response.Body.Close()
	var first markup
	for buffer := make([]byte, 4096); !strings.Contains(string(first), "Reading the plan"); {
		n, err := response.Body.Read(buffer)
		require.NoError(t, err)
		first += markup(buffer[:n])
	}
	assertInOrder(t, first, "Its removal starts in 2h 59m", "kubectl annotate trackedcluster -n home dev", "inventoryd remove home/dev --now --context prod")
	assert.NotContains(t, first, "To delete")
	close(read)
	rest, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assertInOrder(t, markup(rest), "Secret last To delete")
}
