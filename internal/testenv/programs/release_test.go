package programs

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	kubectlPath    = "/kubernetes/release/v" + defaultKubernetesVersion + "/bin/linux/amd64/kubectl"
	etcdBase       = "/github/etcd-io/etcd/releases/download/v" + etcdVersion
	prometheusBase = "/github/prometheus/prometheus/releases/download/v" + prometheusVersion
	prometheusPath = prometheusBase + "/prometheus-" + prometheusVersion + ".linux-amd64.tar.gz"
	helmPath       = "/helm/helm-v" + helmVersion + "-linux-amd64.tar.gz"
)

// site stands in for the makers' servers.
type site struct {
	finder   finder
	files    sync.Map // a URL's path to its content, or to an http.HandlerFunc
	requests atomic.Int64
	cache    string
}

// newSite also empties the environment, so that the site is the only source.
func newSite(t *testing.T) *site {
	s := &site{cache: t.TempDir()}
	for _, variable := range []string{"PATH", binDirVariable, etcdVariable, versionVariable} {
		t.Setenv(variable, "")
	}
	t.Setenv("XDG_CACHE_HOME", s.cache)
	t.Setenv("HOME", s.cache)

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		switch file, _ := s.files.Load(r.URL.Path); file := file.(type) {
		case string:
			_, _ = io.WriteString(w, file)
		case http.HandlerFunc:
			file(w, r)
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.finder = finder{goos: "linux", goarch: "amd64", client: server.Client(), hosts: hosts{
		kubernetes: server.URL + "/kubernetes", github: server.URL + "/github", helm: server.URL + "/helm",
	}}
	return s
}

// publishBare serves a file the way Kubernetes does, with a lone sum beside it.
func (s *site) publishBare(at, content string) {
	s.files.Store(at, content)
	s.files.Store(at+".sha256", sum(content))
}

// publishListed serves a file, and its sum among others in sha256sum's form.
func (s *site) publishListed(at, list, content string) {
	s.files.Store(at, content)
	s.files.Store(list, fmt.Sprintf("%s  other.tar.gz\n%s  %s\n", sum("other"), sum(content), path.Base(at)))
}

// assertFinds returns the path of name, having checked its content.
func (s *site) assertFinds(t *testing.T, name, content string) string {
	t.Helper()
	found, err := s.finder.find(t.Context(), name)
	require.NoError(t, err)
	assert.True(t, executable(found))
	got, err := os.ReadFile(found)
	require.NoError(t, err)
	assert.Equal(t, content, string(got))
	return found
}

// cached returns the names of the cache's files, other than its locks.
func (s *site) cached(t *testing.T) (names []string) {
	require.NoError(t, filepath.WalkDir(s.cache, func(path string, d os.DirEntry, err error) error {
		if err == nil && !d.IsDir() && filepath.Ext(path) != ".lock" {
			names = append(names, d.Name())
		}
		return err
	}))
	return names
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// tarballOf and zipOf give each member its own path as content.
func tarballOf(t *testing.T, members ...string) string {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for _, member := range members {
		require.NoError(t, archive.WriteHeader(&tar.Header{Name: member, Size: int64(len(member))}))
		_, err := io.WriteString(archive, member)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	require.NoError(t, compressed.Close())
	return packed.String()
}

func zipOf(t *testing.T, members ...string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, member := range members {
		w, err := archive.Create(member)
		require.NoError(t, err)
		_, err = io.WriteString(w, member)
		require.NoError(t, err)
	}
	require.NoError(t, archive.Close())
	return packed.String()
}

func TestEveryProgramIsDownloadedOnce(t *testing.T) {
	s := newSite(t)
	want := map[string]string{"etcd": "e/etcd", "helm": "h/helm", "prometheus": "p/prometheus", "promtool": "p/promtool"}
	for _, name := range []string{"kubectl", "kube-apiserver", "kube-controller-manager"} {
		want[name] = "the program " + name
		s.publishBare(path.Join(path.Dir(kubectlPath), name), want[name])
	}
	s.publishListed(etcdBase+"/etcd-v"+etcdVersion+"-linux-amd64.tar.gz", etcdBase+"/SHA256SUMS",
		tarballOf(t, "e/etcdctl", "e/etcd"))
	s.publishListed(helmPath, helmPath+".sha256sum", tarballOf(t, "h/LICENSE", "h/helm"))
	s.publishListed(prometheusPath, prometheusBase+"/sha256sums.txt",
		tarballOf(t, "p/prometheus", "p/prometheus.yml", "p/promtool"))

	for range 2 {
		for name, content := range want {
			s.assertFinds(t, name, content)
		}
		assert.EqualValues(t, 12, s.requests.Load(), "six releases, each with its checksum")
	}
}

func TestKubernetesVersionChoosesTheRelease(t *testing.T) {
	s := newSite(t)
	s.publishBare(kubectlPath, "default")
	s.publishBare("/kubernetes/release/v1.29.4/bin/linux/amd64/kubectl", "older")
	s.assertFinds(t, "kubectl", "default")
	for _, version := range []string{"1.29.4", "v1.29.4"} {
		t.Setenv(versionVariable, version)
		s.assertFinds(t, "kubectl", "older")
	}
}

func TestReleasesForMacOS(t *testing.T) {
	s := newSite(t)
	s.finder.goos, s.finder.goarch = "darwin", "arm64"
	_, err := s.finder.find(t.Context(), "kube-apiserver")
	assert.ErrorContains(t, err, "no kube-apiserver for macOS")
	assert.ErrorContains(t, err, "micromamba")
	assert.Zero(t, s.requests.Load())

	s.publishListed(etcdBase+"/etcd-v"+etcdVersion+"-darwin-arm64.zip", etcdBase+"/SHA256SUMS", zipOf(t, "e/etcd", "e/etcdctl"))
	s.assertFinds(t, "etcd", "e/etcd")
}

func TestBadReleaseFailsAndLeavesNothing(t *testing.T) {
	const list = helmPath + ".sha256sum"
	good := tarballOf(t, "h/helm")
	for name, tc := range map[string]struct {
		spoil func(*site)
		want  string
	}{
		"the file differs from its checksum": {func(s *site) { s.files.Store(helmPath, tarballOf(t, "x/helm")) }, sum(good) + " is published"},
		"the file is missing":                {func(s *site) { s.files.Delete(helmPath) }, ".tar.gz: 404"},
		"the checksums are missing":          {func(s *site) { s.files.Delete(list) }, ".sha256sum: 404"},
		"the checksums are empty":            {func(s *site) { s.files.Store(list, "") }, "has no checksum for"},
		"the checksum is another file's":     {func(s *site) { s.files.Store(list, sum(good)+"  other.tar.gz\n") }, "has no checksum for"},
		"the file is no archive":             {func(s *site) { s.publishListed(helmPath, list, "plain words") }, "unpack"},
		"the archive lacks the program":      {func(s *site) { s.publishListed(helmPath, list, tarballOf(t, "h/LICENSE")) }, "holds no helm"},
		"the download breaks off": {func(s *site) {
			s.files.Store(helmPath, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", "1000")
				_, _ = io.WriteString(w, good[:10])
			}))
		}, "unexpected EOF"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.publishListed(helmPath, list, good)
			tc.spoil(s)
			_, err := s.finder.find(t.Context(), "helm")
			require.ErrorContains(t, err, tc.want)
			assert.ErrorContains(t, err, binDirVariable, "the error offers a way out")
			assert.Empty(t, s.cached(t))

			s.publishListed(helmPath, list, good)
			s.assertFinds(t, "helm", "h/helm")
		})
	}
}

func TestArchivePathsDoNotChooseWhereFilesGo(t *testing.T) {
	s := newSite(t)
	s.publishListed(helmPath, helmPath+".sha256sum", tarballOf(t, "../stray", "../helm"))
	found := s.assertFinds(t, "helm", "../helm")
	assert.True(t, strings.HasSuffix(found, "/helm-"+helmVersion+"/bin/helm"), found)
	assert.ElementsMatch(t, []string{".complete", "helm"}, s.cached(t))
}

func TestCallersShareOneDownload(t *testing.T) {
	s := newSite(t)
	s.publishBare(kubectlPath, "kubectl")
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			_, err := s.finder.find(t.Context(), "kubectl")
			assert.NoError(t, err)
		})
	}
	callers.Wait()
	assert.EqualValues(t, 2, s.requests.Load())
}

func TestUnfinishedEntryIsInstalledAgain(t *testing.T) {
	s := newSite(t)
	s.publishBare(kubectlPath, "whole")
	found := s.assertFinds(t, "kubectl", "whole")
	require.NoError(t, os.Remove(entry(filepath.Dir(filepath.Dir(found))).marker()))
	require.NoError(t, os.Truncate(found, 2))
	s.assertFinds(t, "kubectl", "whole")
}

func TestCancellingEndsADownloadAndTheWaitForOne(t *testing.T) {
	s := newSite(t)
	s.publishBare(kubectlPath, "kubectl")
	stalled := make(chan struct{})
	s.files.Store(kubectlPath, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		close(stalled)
		<-r.Context().Done()
	}))
	downloading, cancelDownload := context.WithCancel(t.Context())
	defer cancelDownload()
	outcome := make(chan error, 1)
	go func() {
		_, err := s.finder.find(downloading, "kubectl")
		outcome <- err
	}()
	<-stalled

	waiting, cancelWait := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancelWait()
	_, err := s.finder.find(waiting, "kubectl")
	assert.ErrorIs(t, err, context.DeadlineExceeded)

	cancelDownload()
	assert.ErrorIs(t, <-outcome, context.Canceled)
	assert.Empty(t, s.cached(t))
}
