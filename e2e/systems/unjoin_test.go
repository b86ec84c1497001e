package systems

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/access"
	"inventoryd.dev/inventoryd/gc/guard"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// joined is a member of Karmada on its default credential, with a daemon of its own shard.
type joined struct {
	*world.Cluster
	shard, namespace, markers string
	account, binding, secret  *object
	// link is the only way to the member.
	link *controlplane.Link
}

// join takes the TrackedCluster's spec. The tests share a member, in which karmada-cluster was there before.
func join(t *testing.T, spec string) *joined {
	t.Parallel()
	home, m, name := world.Shared(t, "home"), world.Shared(t, "karmada member"), world.Name()
	if !m.HasPolicies() {
		t.Skip(world.NoPolicies)
	}
	j := &joined{shard: world.Name(), namespace: m.NewNamespace(), markers: karmadaMarkers(name)}
	w := &world.World{T: t, Kube: home, Daemon: world.NewDaemon(t, home.Kubeconfig).Start("--shard", j.shard)}
	ensure(m, world.Namespace(karmadaNamespace))
	ensure(home, world.Namespace(karmadaNamespace))
	j.account = m.CreateAs("karmadactl", labelled(world.Make("v1", "ServiceAccount", karmadaNamespace, "karmada-"+name), "karmada.io/system", "true"))
	j.binding = m.CreateAs("karmadactl", world.Binding("", karmadaPush+":karmada-"+name, everything("cluster-admin"), j.account))

	var err error
	j.link, err = controlplane.Delay(m.ConfigFor(j.account), 0)
	require.NoError(t, err)
	t.Cleanup(j.link.Close)
	anchor := joinAnchor(home, name, m, j.link.Config.Host)
	j.secret = home.Create(world.Make("v1", "Secret", karmadaNamespace, name).OwnedBy(anchor).With("data: {token: %q, caBundle: %q, other: YQ==}",
		base64.StdEncoding.EncodeToString([]byte(j.link.Config.BearerToken)), base64.StdEncoding.EncodeToString(j.link.Config.CAData)))
	j.Cluster = w.Track(labelled(presetCluster("karmada", "", name, spec), v1alpha1.ShardLabel, j.shard))
	j.Anchor, j.Target = anchor, m
	j.AwaitReady()
	j.AwaitCondition(v1alpha1.ConditionGuarded, true, "")
	return j
}

func joinAnchor(home *world.Kube, name string, m *world.Kube, endpoint string) *object {
	return home.Create(karmadaAnchor(home, name).With("spec: {id: %q, apiEndpoint: %q}", m.Get(world.Namespace("kube-system")).UID(), endpoint))
}

func (j *joined) restart() { j.Daemon.Restart("--shard", j.shard) }

func (j *joined) credentialCopy() *object {
	return secret(world.Home, access.CopyOf(model.Key{Namespace: world.Home, Name: j.Name}).Name)
}

func (j *joined) policies() (found []*object) {
	for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
		found = append(found, j.Target.List(world.Make("admissionregistration.k8s.io/v1", kind, "", ""), guard.ClusterLabel+"="+guard.Digest(world.Home+"/"+j.Name))...)
	}
	return found
}

func (j *joined) propagate(name string) *object {
	o := j.Target.CreateAs(karmadaPush, world.ConfigMap(j.namespace, name).With("%s", j.markers))
	j.AwaitRecorded(o)
	return o
}

func (j *joined) promote(name string) *object {
	o := j.Target.Patch(karmadaPush, j.Target.Create(world.Deployment(j.namespace, name, 0)), "%s", j.markers)
	j.AwaitRecorded(o)
	return o
}

func (j *joined) managed(o *object) bool {
	return j.Target.Get(o).GetLabels()["karmada.io/managed"] != ""
}

// refused tells whether the guard refuses Karmada's DELETE of a ConfigMap or a Deployment.
func (j *joined) refused(o *object) bool {
	config := rest.CopyConfig(j.Target.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: kube.ServiceAccountUser(karmadaNamespace, j.account.GetName()), Groups: []string{"system:masters"}}
	client, dryRun := kubernetes.NewForConfigOrDie(config), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}
	if o.GetKind() == "ConfigMap" {
		return client.CoreV1().ConfigMaps(j.namespace).Delete(j.T.Context(), o.GetName(), dryRun) != nil
	}
	return client.AppsV1().Deployments(j.namespace).Delete(j.T.Context(), o.GetName(), dryRun) != nil
}

// leave deletes the Cluster, and its Secret without waiting for Kubernetes' collector to learn of the kind.
func (j *joined) leave() {
	j.Delete(j.Anchor)
	_ = j.TryDelete(j.secret)
	j.AwaitGone(j.secret)
}

func TestACleanUnjoinEndsInRemoved(t *testing.T) {
	j := join(t, "removal: {gracePeriod: 1h}")
	deleted, forgotten, coredns, copied := j.propagate("deleted"), j.propagate("forgotten"), j.promote("coredns"), j.Await(j.credentialCopy())
	assert.Nil(t, copied.Field("data", "other"))
	assert.NotContains(t, j.AwaitCondition(v1alpha1.ConditionCredentialAtRisk, true, "").Message, "protect")
	policies := j.policies()

	j.leave()
	j.AwaitPhase(model.Scheduled)
	j.Target.Delete(deleted, j.binding, j.account)
	j.Target.AwaitGone(policies...)
	j.AwaitGone(copied)
	j.restart()
	j.Daemon.Post(j.Path+"/remove", map[string]any{"now": true})
	j.AwaitPhase(model.Removed)
	assertKept(j.Cluster, model.ReasonUnverified, forgotten)
	assertKept(j.Cluster, model.ReasonAdopted, coredns)
	assert.Equal(t, string(model.OutcomeGone), j.Row("receipt", deleted).Outcome)
	assert.Len(t, j.Daemon.Rows("/leaks?cluster="+world.Home+"/"+j.Name+"&reason=unverified"), 1)

	// With a credential of the operator's, another removal takes the rest.
	own := j.Create(j.KubeconfigSecret(world.Name(), j.Target.Config))
	j.Patch(world.Stranger, j.Tracked, "spec: {target: {kubeconfigSecretRef: {name: %s}}}", own.GetName())
	j.AwaitCondition(v1alpha1.ConditionCredentialAtRisk, false, "")
	j.Daemon.Post(j.Path+"/remove", map[string]any{"now": true})
	j.Target.AwaitGone(forgotten)
}

func TestAPolicyThatCannotBeLiftedIsALeak(t *testing.T) {
	j := join(t, "")
	j.Daemon.Kill()
	j.leave()
	j.Target.Delete(j.account)   // the binding stays, and so does the policy
	time.Sleep(11 * time.Second) // the API server remembers a token for ten
	j.restart()
	j.AwaitPhase(model.Removed)
	j.AwaitCondition(v1alpha1.ConditionGuarded, false, "NotLifted")
	var leaked []string
	for _, row := range j.ByUID("receipt") {
		if row.Name == j.policies()[0].GetName() && row.Reason == string(model.ReasonUnverified) {
			leaked = append(leaked, row.Kind)
		}
	}
	assert.ElementsMatch(t, []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}, leaked)
}

func TestAMemberThatWasDownIsCleanedWhenItReturns(t *testing.T) {
	j := join(t, "")
	propagated, copied := j.propagate("a"), j.Await(j.credentialCopy())
	j.link.Cut()
	j.leave()
	j.AwaitCondition(v1alpha1.ConditionBlocked, true, "Unreachable")
	j.restart()
	j.AwaitCondition(v1alpha1.ConditionCredentialStale, true, "ServedFromCopy")

	j.link.Mend()
	j.AwaitPhase(model.Removed)
	j.Target.AwaitGone(propagated, j.account, j.binding)
	j.AwaitGone(copied)
	assert.Empty(t, j.policies())
}

func TestTheCopyOfACredentialIsErased(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*joined){
		"with the TrackedCluster": func(j *joined) { j.Delete(j.Tracked) },
		"by an uninstall": func(j *joined) {
			out := world.Run(j.T, "", "uninstall", "--kubeconfig", j.Kubeconfig, "--namespace", world.Home, "--shard", j.shard)
			assert.Zero(j.T, out.Code, "%+v", out)
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := join(t, "removal: {gracePeriod: 1h}")
			copied := j.Await(j.credentialCopy())
			j.leave()
			j.AwaitPhase(model.Scheduled)
			end(j)
			j.AwaitGone(copied)
			world.Until(t, "the policy to go", func() bool { return len(j.policies()) == 0 })
		})
	}
}

func TestTheCopyOfACredentialThatTheMemberRefusesIsErased(t *testing.T) {
	j := join(t, "")
	copied := j.Await(j.credentialCopy())
	j.Target.Delete(j.account)
	j.AwaitCondition(v1alpha1.ConditionCredentialAtRisk, true, "Revoked")
	j.AwaitGone(copied)
	assert.Equal(t, model.Active, j.Phase())
}

func TestANameThatIsJoinedAgainForAnotherMember(t *testing.T) {
	j := join(t, "removal: {gracePeriod: 1h}")
	own := j.Create(j.KubeconfigSecret(world.Name(), j.Target.Config))
	j.Patch(world.Stranger, j.Tracked, "spec: {target: {kubeconfigSecretRef: {name: %s}}}", own.GetName())
	j.AwaitCondition(v1alpha1.ConditionCredentialAtRisk, false, "")
	j.leave()
	j.AwaitPhase(model.Scheduled)

	other := j.Kube
	joinAnchor(j.Kube, j.Anchor.GetName(), other, other.Config.Host)
	assert.Contains(t, j.AwaitCondition(v1alpha1.ConditionReady, false, "TargetChanged").Message, other.Config.Host)
	j.AwaitCondition(v1alpha1.ConditionGuarded, false, "")
	assert.Empty(t, j.policies(), "the old member is left alone")
	assert.Nil(t, j.Get(j.credentialCopy()))

	j.Patch(world.Stranger, own, "stringData: {value: %q}", j.KubeconfigSecret("", other.Config).Field("stringData", "value"))
	j.AwaitReady()
	j.AwaitCondition(v1alpha1.ConditionGuarded, true, "")
	j.Target = other
	assert.Len(t, j.policies(), 2)
}

func TestAMembersTokenIsNotOfferedToTheNextOfItsName(t *testing.T) {
	j := join(t, "removal: {gracePeriod: 1h}")
	j.leave()
	j.AwaitPhase(model.Scheduled)
	var asked atomic.Bool
	next := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Store(true) }))
	defer next.Close()
	j.Create(j.Anchor.With("metadata: {uid: null, resourceVersion: null, managedFields: null}, spec: {apiEndpoint: %q}", next.URL))
	assert.Contains(t, j.AwaitCondition(v1alpha1.ConditionReady, false, "TargetChanged").Message, "the credential is for")
	assert.False(t, asked.Load())
}

func TestGuardedObjectsAreUnmarkedOnceTheAnchorIsTerminating(t *testing.T) {
	j := join(t, "removal: {gracePeriod: 1h}")
	space := "karmada-es-" + j.Anchor.GetName()
	j.Create(world.Namespace(space))
	j.Create(custom(j.Kube, "work.karmada.io", "v1alpha1", "Work", space, "spared").With("spec: {preserveResourcesOnDeletion: true}"))
	coredns, ours := j.promote("coredns"), j.propagate("ours")
	spared := j.Target.Patch(karmadaPush, j.promote("spared"), "metadata: {annotations: {work.karmada.io/name: spared}}")
	withData := j.Target.CreateAs(karmadaPush, world.Namespace(world.Name()).With("%s", j.markers))
	claim := j.Target.CreateAs(karmadaPush, world.Claim(withData.GetName(), "data").With("%s", j.markers))
	// A list finds this one, and nothing shows who made it.
	j.Delete(j.Tracked)
	world.Until(t, "the policy to go", func() bool { return len(j.policies()) == 0 })
	j.Daemon.Stop()
	require.NoError(t, os.RemoveAll(j.Daemon.Dir))
	unproven := j.Target.Patch(karmadaPush, j.Target.Create(world.Make("v1", "ConfigMap", j.namespace, "unproven")), "%s", j.markers)
	j.restart()
	j.Tracked = j.Create(j.Tracked.With("metadata: {uid: null, resourceVersion: null, managedFields: null}"))
	world.Until(t, "the guard", func() bool { return j.refused(unproven) })
	require.True(t, j.managed(coredns))

	j.Patch(world.Stranger, j.Anchor, "metadata: {finalizers: [karmada.io/cluster-controller]}")
	j.Delete(j.Anchor)
	world.Until(t, "the markers to go", func() bool { return !j.managed(coredns) && !j.managed(unproven) })
	world.Until(t, "a condition on what is left", func() bool {
		return !strings.Contains(j.AwaitCondition(v1alpha1.ConditionGuardBlocking, true, "").Message, "coredns")
	})
	message := j.AwaitCondition(v1alpha1.ConditionGuardBlocking, true, "").Message
	assert.Contains(t, message, spared.String())
	assert.Contains(t, message, "--unmark")
	assert.True(t, j.managed(ours) && j.managed(spared))
	j.Target.Delete(claim)
	world.Holds(t, "Karmada may still delete a namespace that only its own claim had guarded", 2*time.Second, func() bool { return j.managed(withData) })

	j.restart()
	j.Target.Patch(karmadaPush, coredns, "%s", j.markers)
	world.Until(t, "the marker to go again", func() bool { return !j.managed(coredns) })
	world.Holds(t, "the guard", 2*time.Second, func() bool { return j.refused(coredns) && j.refused(unproven) })
	j.Patch(world.Stranger, j.Anchor, "metadata: {finalizers: null}")
	j.Daemon.Post(j.Path+"/remove", map[string]any{"now": true})
	j.AwaitPhase(model.Removed)
	assertKept(j.Cluster, model.ReasonAdopted, coredns)
	assertKept(j.Cluster, model.ReasonUnproven, unproven)
}

func TestReleaseUnmark(t *testing.T) {
	j := join(t, "")
	coredns, other := j.promote("coredns"), j.promote("other")
	release := func(flags ...string) world.Output {
		return j.Daemon.Run(append([]string{"release", "-n", world.Home, j.Name, "deploy/" + j.namespace + "/coredns", "--unmark"}, flags...)...)
	}
	assert.Zero(t, release("--dry-run").Code)
	assert.True(t, j.managed(coredns))
	for range 2 {
		out := release()
		assert.Zero(t, out.Code, "%+v", out)
	}
	assert.False(t, j.managed(coredns))
	assert.Equal(t, "overwrite", j.Target.Get(coredns).GetAnnotations()["work.karmada.io/conflict-resolution"], "only the marker goes")
	assert.True(t, j.managed(other))
	world.Until(t, "the guard", func() bool { return j.refused(coredns) })
	assert.Contains(t, j.Daemon.Run("plan", "-n", world.Home, j.Name).Stdout, "(guarded)")
	status, _ := j.Daemon.Call(http.MethodPost, j.Path+"/claim", map[string]any{"all": true, "unmark": true}, nil)
	assert.Equal(t, http.StatusBadRequest, status)

	j.Daemon.Restart("--shard", j.shard, "--observe-only")
	out := j.Daemon.Run("release", "-n", world.Home, j.Name, other.UID(), "--unmark")
	assert.Contains(t, out.Stderr, "only observes")
	assert.True(t, j.managed(other))
}
