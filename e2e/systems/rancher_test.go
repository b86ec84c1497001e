package systems

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

const (
	cattleSystem = "cattle-system"
	kubectlApply = "kubectl-client-side-apply"
)

func rancherAnchor(k *world.Kube, name string) *object {
	return custom(k, "management.cattle.io", "v3", "Cluster", "", name)
}

// importIntoRancher applies the manifest, and adds what the agent does later. It leaves the namespace to the caller.
func importIntoRancher(k *world.Kube) []*object {
	account, admin := world.Make("v1", "ServiceAccount", cattleSystem, "cattle"), everything("cattle-admin")
	proxy := everything("proxy-clusterrole-kubeapiserver")
	var made []*object
	for _, o := range []*object{
		account, admin, proxy, world.Binding("", "cattle-admin-binding", admin, account),
		world.Binding("", "proxy-role-binding-kubernetes-master", proxy, account),
		secret(cattleSystem, "cattle-credentials-0123456789"), world.PriorityClass("cattle-cluster-agent-priority-class", 1000),
		service(cattleSystem, "cattle-cluster-agent"), world.Deployment(cattleSystem, "cattle-cluster-agent", 1),
	} {
		made = append(made, k.CreateAs(kubectlApply, labelled(o, "cattle.io/creator", "norman")))
	}
	k.Patch("rancher", world.Deployment(cattleSystem, "cattle-cluster-agent", 1), "spec: {replicas: 2}")
	for _, kind := range []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"} {
		made = append(made, k.CreateAs("rancher", labelled(world.Make("admissionregistration.k8s.io/v1", kind, "", "rancher.cattle.io"), "app", "rancher-webhook")))
	}
	made = append(made, k.CreateAs("agent", world.ConfigMap(cattleSystem, "forceupgradelogout")),
		k.CreateAs(kubectlApply, labelled(secret(cattleSystem, "hub-rancher-managed-pull-secret"), "management.cattle.io/cattle-cluster-agent-pull-secret", "true")))
	return append(made, k.CreateAs("agent", world.Binding("", "rancher-webhook", admin, account)))
}

// trackImport follows a new cluster with the credential that the preset looks for.
func trackImport(t *testing.T, w *world.World) *world.Cluster {
	id := "c-" + world.Name()
	w.Create(w.KubeconfigSecret(id+"-direct-kubeconfig", member(t).Config))
	c := track(w, "rancher", w.Create(rancherAnchor(w.Kube, id)), "")
	c.Target = member(t)
	return c
}

// The member has one cattle-system, so these take turns.
func TestRancher(t *testing.T) {
	t.Parallel()
	// forget makes room for the next import.
	forget := func(c *world.Cluster, objects ...*object) {
		c.Delete(c.Tracked)
		c.Target.Delete(objects...)
		c.Target.AwaitGone(objects...)
	}

	t.Run("a member loses all that the import made", func(t *testing.T) {
		c := trackImport(t, world.New(t))
		c.AwaitCondition(v1alpha1.ConditionCredentialAtRisk, false, "")
		made := append(createAll(c.Target, kubectlApply, world.Namespace(cattleSystem)), importIntoRancher(c.Target)...)
		servers := c.Target.CreateAs("rancher", labelled(everything(world.Name()), "cattle.io/creator", "norman"))
		c.AwaitRecorded(made...)
		assert.NotContains(t, c.Daemon.Run("plan", "-n", world.Home, c.Name).Stdout, "guarded", "Rancher's own clean-up has to work")

		// A clean-up Job that fails leaves its rights behind. It is no sign of another import.
		c.Patch(world.Stranger, c.Tracked, "metadata: {annotations: {hold.inventoryd.dev/grace: period}}")
		c.Delete(c.Anchor)
		time.Sleep(4 * time.Second)
		made = append(made, c.Target.CreateAs("rancher", everything("cattle-cleanup-x7k2p")))
		c.AwaitRecorded(made...)
		c.Patch(world.Stranger, c.Tracked, "metadata: {annotations: null}")
		c.AwaitPhase(model.Removed)
		c.Target.AwaitGone(made...)
		c.Target.AssertAlive(servers)
		c.Delete(c.Tracked)
	})

	t.Run("a member that hosts a Rancher server keeps it all", func(t *testing.T) {
		c := trackImport(t, world.New(t))
		made := append(createAll(c.Target, kubectlApply, world.Namespace(cattleSystem)), importIntoRancher(c.Target)...)
		server := c.Target.CreateAs("helm", service(cattleSystem, "rancher"))
		c.Remove()
		assertKept(c, model.ReasonSystem, made...)
		c.Target.AssertAlive(server)
		c.Delete(c.Tracked)

		// Without the server, cattle-system is only shared. All of it is now found by a list.
		c.Target.Delete(server)
		c = trackImport(t, world.New(t))
		foreign := c.Target.Create(world.ConfigMap(cattleSystem, "other-software"))
		c.Remove()
		c.Target.AwaitGone(made[1:]...)
		assertKept(c, model.ReasonSharedNamespace, made[0])
		c.Target.AssertAlive(foreign)
		forget(c, made[0])
	})

	for _, down := range []bool{false, true} {
		t.Run(fmt.Sprint("a member that is imported again keeps it all, daemon down: ", down), func(t *testing.T) {
			w := world.New(t)
			if down {
				home := world.Own(t, controlplane.Options{})
				w = &world.World{T: t, Kube: home, Daemon: world.NewDaemon(t, home.Kubeconfig).Start()}
			}
			c := trackImport(t, w)
			made := append(createAll(c.Target, kubectlApply, world.Namespace(cattleSystem)), importIntoRancher(c.Target)...)
			c.AwaitRecorded(made...)
			c.Patch(world.Stranger, c.Tracked, "metadata: {annotations: {hold.inventoryd.dev/grace: period}}")
			if down {
				c.Daemon.Stop()
			}
			c.Delete(c.Anchor)
			time.Sleep(4 * time.Second) // more than is allowed for the member's clock
			again := c.Target.CreateAs(kubectlApply, secret(cattleSystem, "cattle-credentials-abcdef0123"))
			if down {
				c.Daemon.Start()
			}
			c.AwaitRecorded(again)
			c.Patch(world.Stranger, c.Tracked, "metadata: {annotations: null}")
			assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Unconfirmed").Message, again.GetName())
			c.Target.AssertAlive(made...)

			// A new TrackedCluster of that name is in the same doubt.
			c.Delete(c.Tracked)
			c.Tracked = w.Create(c.Tracked.With("metadata: {uid: null, resourceVersion: null, managedFields: null}"))
			c.AwaitPhase(model.Pending)
			c.Daemon.Post(c.Path+"/remove", nil)
			c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Unconfirmed")

			c.Daemon.Post(c.Path+"/remove", nil)
			c.Target.AwaitGone(append(made, again)...)
			c.Delete(c.Tracked)
		})
	}

	t.Run("a namespace that was there before stays", func(t *testing.T) {
		namespace := member(t).CreateAs("kubectl-create", world.Namespace(cattleSystem))
		c := trackImport(t, world.New(t))
		c.Target.Patch(kubectlApply, namespace, "metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{}'}}")
		made := importIntoRancher(c.Target)
		c.Remove()
		c.Target.AwaitGone(made...)
		c.Target.AssertAlive(namespace)
	})
}

func TestRancherNeedsADirectCredential(t *testing.T) {
	w := parallel(t)
	id := "c-" + world.Name()
	w.Create(rancherAnchor(w.Kube, id))
	c := w.Track(presetCluster("rancher", "", id, ""))
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionReady, false, "CredentialUnusable").Message, id+"-direct-kubeconfig")

	// Rancher's own, here limited to a namespace that no other test imports into.
	provisioned := w.Create(custom(w.Kube, "provisioning.cattle.io", "v1", "Cluster", world.Home, id))
	proxied := w.Create(w.KubeconfigSecret(id+"-kubeconfig", member(t).Config).OwnedBy(provisioned))
	w.Patch(world.Stranger, c.Tracked, "spec: {target: {namespaces: [default], kubeconfigSecretRef: {name: %s}}, removal: {guard: []}}", proxied.GetName())
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionCredentialAtRisk, true, "").Message, "spec.target")
}
