package sync

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/store"
)

func service(name, spec string) *world.Object {
	return world.Make("v1", "Service", "default", name).With("spec: {selector: {app: web}, ports: [{port: 80}], %s}", spec)
}

func batchJob(name string) *world.Object {
	return world.Make("batch/v1", "Job", "default", name).With("spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: none}]}}}")
}

func TestTheTargetAllocatesItsOwnValuesAndKeepsThem(t *testing.T) {
	w := world.New(t)
	c := newTenant(w, source(t), "resources: [services, jobs.batch, Pod, v1/persistentvolumeclaims, priorityclasses]", "")
	hosts := put(t, w.Kube, service("hosts", "type: NodePort"))
	class := c.copyOf(c.put(world.PriorityClass("high", 5)))
	web := c.put(service("web", fmt.Sprintf("type: NodePort, clusterIP: %s", hosts.Field("spec", "clusterIP"))).With(
		"spec: {ports: [{port: 80, nodePort: %d}]}", hosts.Field("spec", "ports").([]any)[0].(map[string]any)["nodePort"]))
	originals := []*world.Object{
		web, c.put(batchJob("job")), c.put(world.Claim("default", "claim").With("spec: {volumeName: theirs}")),
		c.put(pod("default", "pod").With("spec: {priorityClassName: high, nodeName: theirs, terminationGracePeriodSeconds: 0}")),
	}
	var copies []*world.Object
	for _, original := range originals {
		before := c.copyOf(original)
		c.source.Patch(world.Stranger, original, "metadata: {labels: {round: two}}")
		after := c.copyOf(original, has("two", "metadata", "labels", "round"))
		assert.Equal(t, before.UID(), after.UID(), "%s was replaced for a label", original)
		assert.Equal(t, before.Field("spec"), after.Field("spec"))
		copies = append(copies, after)
	}
	assert.Nil(t, copies[2].Field("spec", "volumeName"))
	assert.Nil(t, copies[3].Field("spec", "nodeName"))
	assert.Equal(t, class.GetName(), copies[3].Field("spec", "priorityClassName"))

	c.source.Delete(web)
	web = c.put(service("web", "clusterIP: None"))
	c.copyOf(web, has("None", "spec", "clusterIP"))
	c.source.Delete(web)
	assert.NotEqual(t, "None", c.copyOf(c.put(service("web", ""))).Field("spec", "clusterIP"))
	c.Remove()
}

func TestAKindIsSyncedOnceBothClustersHaveIt(t *testing.T) {
	w := world.New(t)
	await := withMetrics(w)
	c := newTenant(w, source(t), "resources: [widgets.late.example.com, priorityclasses.scheduling.k8s.io]", "")
	c.copyOf(c.put(world.PriorityClass("meanwhile", 1)))
	c.awaitSynced("KindUnavailable", `the target does not serve "widgets.late.example.com"`)
	await(c, "failed_kinds", "", 1)

	// The target prefers a version that the source lacks.
	schema := `schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {spec: {type: object, x-kubernetes-preserve-unknown-fields: true, ` +
		`properties: {size: {type: integer, maximum: 10, x-kubernetes-validations: [{rule: self == oldSelf}]}}}}}}`
	put(t, w.Kube, world.CRD("late.example.com", "v1", "Widget", "Namespaced").With(
		"spec: {versions: [{name: v1, served: true, storage: true, %s}, {name: v1beta1, served: true, storage: false, %[1]s}]}", schema))
	c.awaitSynced("KindUnavailable", "the source does not serve it")
	definition := c.put(world.CRD("late.example.com", "v1beta1", "Widget", "Namespaced"))
	owner := c.put(world.ConfigMap("default", "owner"))
	original := c.put(world.Make("late.example.com/v1beta1", "Widget", "default", "w").OwnedBy(owner).With(
		"spec: {size: 1, colour: red}, status: {ready: true}, metadata: {finalizers: [example.com/hold]}"))
	first := c.copyOf(original, has("red", "spec", "colour"))
	assert.Equal(t, world.Home, first.GetNamespace())
	assert.Nil(t, first.Field("status"))
	assert.Empty(t, first.GetOwnerReferences())
	assert.Empty(t, first.GetFinalizers())

	c.source.Patch(world.Stranger, original, "spec: {size: 4242}, metadata: {finalizers: null}")
	assert.NotContains(t, c.awaitSynced("Invalid", "Widget/default/w", "spec.size").Message, "4242")
	w.AssertAlive(first)
	c.source.Patch(world.Stranger, original, "spec: {size: 2, colour: null}")
	second := c.copyOf(original, has(2, "spec", "size"), has(nil, "spec", "colour"), isNot(first))

	c.source.Delete(definition)
	w.AwaitGone(second)
	c.source.AwaitGone(definition)
}

func TestAKindThatCannotBeReadDeletesNothingAndStopsNoOther(t *testing.T) {
	w, from := world.New(t), source(t)
	account := put(t, from, world.Make("v1", "ServiceAccount", "default", world.Name()))
	rules := `rules: [{apiGroups: ["*"], resources: [priorityclasses, %s], verbs: [list, watch]}]`
	role := put(t, from, world.RBAC("ClusterRole", "", world.Name()).With(rules, "runtimeclasses"))
	put(t, from, world.Binding("", world.Name(), role, account))
	c := tenantVia(w, from, from.ConfigFor(account), "resources: [priorityclasses, runtimeclasses]", "")
	runtime := c.copyOf(c.put(world.Make("node.k8s.io/v1", "RuntimeClass", "", "sandbox").With("handler: sandbox")))

	from.Patch(world.Stranger, role, rules, "pods")
	w.Daemon.Restart()
	c.awaitSynced("SourceDenied", "runtimeclasses")
	class := c.put(world.PriorityClass("readable", 1))
	classCopy := c.copyOf(class)
	from.Delete(class)
	w.AwaitGone(classCopy)
	w.AssertAlive(runtime)
}

func TestATenantCannotPinWhatIsMadeFromACopy(t *testing.T) {
	w := world.New(t)
	other := w.Cluster("")
	c := newTenant(w, source(t), "resources: [deployments]", "")
	c.copyOf(c.put(world.Deployment("default", "pinned", 1).With("spec: {template: {%s}}", world.KeepMarker).With("spec: {template: {%s}}", other.Marker())))
	var pods []*world.Object
	world.Until(t, "the copy's pod", func() bool { pods = w.List(pod(world.Home, ""), "app=pinned"); return len(pods) > 0 })
	c.AwaitRecorded(pods...)
	c.Remove()
	w.AwaitGone(pods...)
	assert.Empty(t, other.ByUID("objects"))
}

func TestATenantGainsNothingOnTheHost(t *testing.T) {
	w := world.New(t)
	other := w.Cluster("")
	c := newTenant(w, source(t), "resources: [storageclasses, ingressclasses, secrets, rolebindings, validatingwebhookconfigurations]", "")
	storage := c.copyOf(c.put(world.Make("storage.k8s.io/v1", "StorageClass", "", "fast").With("provisioner: none, %s", other.Marker()).With(
		`metadata: {labels: {tier: fast, inventoryd.dev/copy-of: other, app.kubernetes.io/name: inventoryd}, ` +
			`annotations: {storageclass.kubernetes.io/is-default-class: "true", storageclass.beta.kubernetes.io/is-default-class: "true"}}`)))
	assert.Equal(t, map[string]string{"tier": "fast", v1alpha1.CopyLabel: storage.GetLabels()[v1alpha1.CopyLabel]}, storage.GetLabels())
	assert.NotContains(t, fmt.Sprint(storage.GetAnnotations()), "default")

	const isDefault = "ingressclass.kubernetes.io/is-default-class"
	ingress := c.put(world.Make("networking.k8s.io/v1", "IngressClass", "", "edge").With(`spec: {controller: example.com/edge}, metadata: {annotations: {%s: "true"}}`, isDefault))
	assert.NotContains(t, c.copyOf(ingress).GetAnnotations(), isDefault)
	w.Patch(world.Stranger, c.copyOf(ingress), `metadata: {annotations: {%s: "true"}}`, isDefault)
	c.copyOf(ingress, has(nil, "metadata", "annotations", isDefault))

	account := c.put(world.Make("v1", "ServiceAccount", "default", "robot"))
	assert.Nil(t, c.copyOf(c.put(world.Binding("default", "admin", world.RBAC("ClusterRole", "", "cluster-admin"), account))).Field("subjects"))
	token := c.put(world.Make("v1", "Secret", "default", "token").With("type: kubernetes.io/service-account-token, metadata: {annotations: {kubernetes.io/service-account.name: robot}}"))
	const password = "hunter2-hunter2"
	secret := c.copyOf(c.put(world.Make("v1", "Secret", "default", "password").With(
		"stringData: {password: %s}, metadata: {annotations: {inventoryd.dev/credential: 'true', kubectl.kubernetes.io/last-applied-configuration: %[1]s}}", password)))
	assert.NotContains(t, fmt.Sprint(secret.GetAnnotations()), password)
	assert.NotContains(t, secret.GetAnnotations(), v1alpha1.CredentialAnnotation)
	c.awaitSynced("KindUnavailable", "validatingwebhookconfigurations", "Secret/default/token")
	assert.Empty(t, c.namesakes(token))

	c.Remove()
	w.AwaitGone(storage, secret)
	assert.Empty(t, other.ByUID("objects"))
	file, err := os.ReadFile(store.Path(w.Daemon.Dir))
	require.NoError(t, err)
	for _, value := range []string{password, fmt.Sprint(secret.Field("data", "password"))} {
		assert.False(t, strings.Contains(string(file)+w.Daemon.Log(), value), "the store or the log holds a Secret's data")
	}
}

func TestWhatTheTargetMakesFromACopyIsNotCopiedToo(t *testing.T) {
	w := world.New(t)
	namespace := source(t).NewNamespace()
	podOf := func(k *world.Kube, namespace, app string) *world.Object {
		var pods []*world.Object
		world.Until(t, "a pod of "+app, func() bool { pods = k.List(pod(namespace, ""), "app="+app); return len(pods) > 0 })
		return pods[0]
	}
	put(t, source(t), world.Deployment(namespace, "listed", 1))
	listed := podOf(source(t), namespace, "listed")
	c := newTenant(w, source(t), "resources: [deployments, pods]", "")
	c.awaitSynced("Synced")
	c.put(world.Deployment(namespace, "watched", 1))
	watched := podOf(c.source, namespace, "watched")

	set := world.Deployment(namespace, "bare", 1)
	set.SetKind("ReplicaSet")
	c.put(set)
	c.copyOf(podOf(c.source, namespace, "bare"))
	assert.Empty(t, c.namesakes(listed))
	assert.Empty(t, c.namesakes(watched))
	podOf(w.Kube, world.Home, "watched")
	c.Remove()
}
