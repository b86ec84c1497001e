package systems

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/gc/scan"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// host returns, to a parallel test, a control plane with no daemon and no CRD of inventoryd.
func host(t *testing.T) *world.Kube {
	t.Parallel()
	return member(t)
}

type leak struct {
	UID, Reason, Detail, Preset, Doubt, Keep, Outcome string
	Cluster                                           model.Key
}

type scanned struct {
	Items    []leak
	Unjudged []scan.Unjudged
	stderr   string
}

func runScan(t *testing.T, kubeconfig string, flags ...string) (s scanned) {
	t.Helper()
	out := world.Run(t, "", append([]string{"scan", "--kubeconfig", kubeconfig, "-o", "json"}, flags...)...)
	require.Zero(t, out.Code, out.Stderr)
	require.NoError(t, json.Unmarshal([]byte(out.Stdout), &s), out.Stdout)
	s.stderr = out.Stderr
	return s
}

func clean(t *testing.T, kubeconfig string, flags ...string) scanned {
	t.Helper()
	return runScan(t, kubeconfig, append(flags, "--clean", "--yes")...)
}

func (s scanned) of(o *object) leak {
	for _, item := range s.Items {
		if item.UID == o.UID() {
			return item
		}
	}
	return leak{}
}

func (s scanned) whyUnjudged(preset string) string {
	for _, u := range s.Unjudged {
		if u.Preset == preset {
			return u.Reason
		}
	}
	return ""
}

func writeKubeconfig(t *testing.T, config *rest.Config) string {
	data, err := controlplane.KubeconfigFor(config)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// through returns a kubeconfig whose requests pass a function on their way to the control plane.
func through(t *testing.T, k *world.Kube, see func(*http.Request)) string {
	upstream, err := url.Parse(k.Config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	proxy.Transport = k.Conn.HTTP.Transport
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		see(r)
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return writeKubeconfig(t, &rest.Config{Host: server.URL})
}

func TestScanOfTheVclusterRecording(t *testing.T) {
	k := host(t)
	r := newReplay(t, k)
	r.reach("running")
	assert.Empty(t, runScan(t, k.Kubeconfig, "-n", r.namespace).Items)

	r.reach("after-uninstall")
	var mu sync.Mutex
	requests := map[string]int{}
	found := runScan(t, through(t, k, func(r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		assert.Equal(t, http.MethodGet, r.Method, r.URL)
		assert.Empty(t, r.URL.Query().Get("watch"), r.URL)
		requests[r.URL.Path]++
	}), "-n", r.namespace)
	assert.Equal(t, 1, requests["/apis/scheduling.k8s.io/v1/priorityclasses"])
	assert.Len(t, found.Items, 6)
	for _, o := range r.copies() {
		assert.Equal(t, "untracked", found.of(o).Reason, o.String())
		assert.Equal(t, model.Key{Namespace: r.namespace, Name: "dev"}, found.of(o).Cluster)
		assert.Contains(t, found.of(o).Detail, "is named "+r.namespace+"/dev")
	}
	volume := r.copies("PersistentVolume")[0]
	assert.Equal(t, "volume", found.of(volume).Keep)
	for _, item := range runScan(t, k.Kubeconfig, "--preset", "helm").Items {
		assert.NotEqual(t, "payments", item.Cluster.Name, "a tenant's release is not the host's")
	}
	table := world.Run(t, "", "scan", "--kubeconfig", k.Kubeconfig, "-n", r.namespace)
	assert.Contains(t, table.Stdout, "vcluster-high-x-"+r.namespace+"-x-dev")
	assert.NotContains(t, table.Stderr, "rancher", "nothing here is Rancher's")
	assert.Contains(t, runScan(t, k.Kubeconfig, "--preset", "rancher").stderr, "Not judged: rancher")
	assert.Len(t, runScan(t, k.Kubeconfig, "--cluster", "dev."+r.namespace+".vcluster").Items, 6)
	assert.Contains(t, runScan(t, k.Kubeconfig, "--cluster", "dve").stderr, `no cluster named "dve"`)

	for _, answer := range []string{"", "n\n"} {
		asked := world.Run(t, answer, "scan", "--clean", "--kubeconfig", k.Kubeconfig, "-n", r.namespace)
		assert.NotZero(t, asked.Code)
		assert.Contains(t, asked.Stdout, "vcluster-high-x-"+r.namespace+"-x-dev")
	}
	k.AssertAlive(r.copies()...)

	done := world.Run(t, "", "scan", "--clean", "--yes", "--kubeconfig", k.Kubeconfig, "-n", r.namespace)
	require.Zero(t, done.Code, done.Stderr)
	k.AwaitGone(r.copies("PriorityClass", "StorageClass")...)
	k.AssertAlive(volume)
	assert.Equal(t, "deleted", clean(t, k.Kubeconfig, "-n", r.namespace, "--delete-volumes").of(volume).Outcome)

	r.reach("after-redeploy")
	assert.Empty(t, clean(t, k.Kubeconfig, "-n", r.namespace).Items)
	k.AssertAlive(r.copies()...)
}

func TestCleanAppliesEveryKeepRule(t *testing.T) {
	k := host(t)
	ns, name := k.NewNamespace(), world.Name()
	marker := ns + "-x-" + name
	copyOf := func(o *object) *object { return k.CreateAs("vcluster", labelled(o, vclusterMarker, name)) }
	scoped := func(o *object) *object { return k.CreateAs("vcluster", labelled(o, vclusterMarker, marker)) }

	used, usedByALeak := k.CreateAs("vcluster", vclusterClass(ns, name, "used")), k.CreateAs("vcluster", vclusterClass(ns, name, "own"))
	k.Create(world.Deployment(ns, "foreign", 0).With("spec: {template: {spec: {priorityClassName: %s}}}", used.GetName()))
	shared, parent := scoped(world.Namespace(world.Name())), copyOf(world.ConfigMap(ns, "parent"))
	foreign := []*object{k.Create(world.ConfigMap(shared.GetName(), "foreign")), k.Create(world.ConfigMap(ns, "child"))}
	k.Patch(world.Stranger, foreign[1], "%s", world.Owners(parent))
	going := []*object{
		usedByALeak, parent, scoped(world.Namespace(world.Name())), copyOf(service(ns, "web")),
		copyOf(world.Deployment(ns, "web", 1).With("spec: {template: {spec: {priorityClassName: %s}}}", usedByALeak.GetName())),
	}
	endpoints := k.Await(world.Make("v1", "Endpoints", ns, "web"))
	kept := map[*object]model.Reason{
		used: model.ReasonInUse, shared: model.ReasonSharedNamespace,
		copyOf(world.Claim(ns, "data")):                                                                                      model.ReasonVolume,
		scoped(world.CRD(name+".example.com", "v1", "Widget", "Cluster")):                                                    model.ReasonCRD,
		k.Create(vclusterClass(ns, name, "look-alike")):                                                                      model.ReasonUnproven,
		k.Patch(world.Stranger, copyOf(world.ConfigMap(ns, "pinned")), world.KeepMarker):                                     model.ReasonKeepMarker,
		copyOf(world.ConfigMap(ns, "owned").OwnedBy(k.Create(world.ConfigMap(ns, "owner")))):                                 model.ReasonClaimedElsewhere,
		k.Patch("vcluster", k.Create(world.Namespace(world.Name())), "metadata: {labels: {%s: %s}}", vclusterMarker, marker): model.ReasonAdopted,
	}
	// A namesake lives, and the same rules would match neither its copies nor those of a vcluster named as the marker.
	elsewhere := k.NewNamespace()
	vclusterAnchor(k, ns, marker)
	namesake := vclusterAnchor(k, elsewhere, name+"-2")
	foreign = append(foreign, createAll(k, "vcluster", vclusterClass(elsewhere, namesake.GetName(), "high"), labelled(world.ConfigMap(ns, "odd"), vclusterMarker, marker))...)

	found := runScan(t, k.Kubeconfig, "-n", ns)
	assert.Equal(t, "untracked", found.of(endpoints).Reason, "derived from a leak")
	receipt := clean(t, k.Kubeconfig, "-n", ns)
	k.AwaitGone(going...)
	for o, reason := range kept {
		assert.Equal(t, string(reason), receipt.of(o).Reason, o.String())
		if reason == model.ReasonAdopted || reason == model.ReasonKeepMarker {
			assert.Zero(t, found.of(o), "%s is kept on purpose", o)
		}
		foreign = append(foreign, o)
	}
	k.AssertAlive(foreign...)
}

func TestScanReadsBackNoAmbiguousMarker(t *testing.T) {
	k := host(t)
	ns := k.NewNamespace()
	living := vclusterAnchor(k, ns, "a-x-b")
	theirs, leaked := k.CreateAs("vcluster", vclusterClass(ns, "a-x-b", "high")), k.CreateAs("vcluster", vclusterClass(ns, "a-x-c", "high"))
	clean(t, k.Kubeconfig, "--cluster", ns+"-x-a-x-b", "--cluster", "vcluster/"+ns+"-x-a-x-c")
	k.AwaitGone(leaked)
	k.AssertAlive(theirs, living)
}

func TestScanOfK3kWaitsForTheLastNamesake(t *testing.T) {
	k := host(t)
	name := world.Name()
	anchor, namesake := k3kAnchor(k, k.NewNamespace(), name), k3kAnchor(k, k.NewNamespace(), name)
	class := k.CreateAs("k3k-kubelet", k3kCopy(world.PriorityClass("high-"+name, 1), anchor))
	k.Delete(anchor)
	assert.Empty(t, runScan(t, k.Kubeconfig, "--cluster", name).Items)
	k.Delete(namesake)
	assert.Equal(t, "deleted", clean(t, k.Kubeconfig, "--cluster", name).of(class).Outcome)
}

func TestScanLeavesMachinesAndWhatMayHaveMoved(t *testing.T) {
	k := host(t)
	ns := k.NewNamespace()
	clusterAPIAnchor(k, ns, "dev") // the kind is installed, and the cluster is not there
	leaked, hardware := k.CreateAs("manager", labelled(secret(ns, "dev-lock"), clusterName, "dev")), machines(k, ns, "dev")
	registered := registerWithRancher(k, ns, "dev")

	assert.Contains(t, runScan(t, k.Kubeconfig, "-n", ns).of(registered).Doubt, "clusterctl move")
	assert.Contains(t, clean(t, k.Kubeconfig, "-n", ns).stderr, "--assume-gone")
	k.AwaitGone(leaked)
	k.AssertAlive(append(hardware, registered)...)

	clean(t, k.Kubeconfig, "-n", ns, "--assume-gone", "turtles/"+ns+"/dev")
	k.AwaitGone(registered)
	k.AssertAlive(hardware...)
}

func TestScanDeletesOnlyAHelmReleaseWhoseEndIsOnRecord(t *testing.T) {
	k := host(t)
	ended, stored, unseen := newRelease(t, k, "ended"), newRelease(t, k, "stored", "HELM_DRIVER=configmap"), newRelease(t, k, "unseen")
	for _, r := range []*release{ended, stored, unseen} {
		r.helm("install")
	}
	k.Delete(unseen.records()...) // as a release of the SQL driver looks
	stranded := ended.strand()
	ended.helm("uninstall", "--keep-history")
	ns := k.NewNamespace()
	annotated := func(name string) *object {
		return world.ConfigMap(ns, name).With("metadata: {annotations: {meta.helm.sh/release-name: %s, meta.helm.sh/release-namespace: %s}}", name, ns)
	}
	k.Create(secret(k.NewNamespace(), "sh.helm.release.v1.flux.v1").With("metadata: {labels: {owner: helm, name: flux, status: deployed}}"))
	living := []*object{
		k.CreateAs("helm-controller", labelled(annotated("flux"), "helm.toolkit.fluxcd.io/name", "flux")),
		k.CreateAs(kubectlApply, annotated("rendered")), stored.role(), ended.configMap("kept"),
	}

	found := runScan(t, k.Kubeconfig, "--preset", "helm")
	for _, o := range living {
		assert.Zero(t, found.of(o), o.String())
	}
	assert.Contains(t, found.of(unseen.role()).Doubt, "SQL")
	assert.Equal(t, "untracked", found.of(stranded).Reason)

	clean(t, k.Kubeconfig, "--preset", "helm")
	k.AwaitGone(stranded)
	k.AssertAlive(append(living, unseen.role(), unseen.configMap("settings"))...)
}

func TestScanLeavesToTheDaemonWhatATrackedClusterCovers(t *testing.T) {
	w := parallel(t)
	ns := w.NewNamespace()
	c := track(w, "vcluster", vclusterAnchor(w.Kube, ns, "dev"), "removal: {gracePeriod: 1h}")
	covered, untracked := w.CreateAs("vcluster", vclusterClass(ns, "dev", "high")), w.CreateAs("vcluster", vclusterClass(ns, "old", "high"))
	w.Delete(c.Anchor)
	c.AwaitPhase(model.Scheduled)
	cleaned := clean(t, w.Kubeconfig, "-n", ns)
	assert.Len(t, cleaned.Items, 1)
	assert.Contains(t, cleaned.stderr, "inventoryd plan "+world.Home+"/"+c.Name)
	w.AwaitGone(untracked)
	w.AssertAlive(covered)
}

func TestScanAndPresetsRefuseBadInput(t *testing.T) {
	k := host(t)
	for want, args := range map[string][]string{
		`unknown preset "vclutser"`: {"scan", "--preset", "vclutser"},
		`"helm/a/b" is not a`:       {"scan", "--assume-gone", "helm/a/b"},
		"--clean":                   {"scan", "--yes"},
		"negative":                  {"scan", "--min-age", "-1h"},
		`unknown preset "none"`:     {"presets", "none"},
		"not an object's name":      {"presets", "vcluster", "--cluster", "a*"},
	} {
		out := world.Run(t, "", append(args, "--kubeconfig", k.Kubeconfig)...)
		assert.NotZero(t, out.Code, args)
		assert.Contains(t, out.Stderr, want)
	}
}
