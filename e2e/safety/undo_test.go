package safety

import (
	"bytes"
	"encoding/base64"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/graph"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/programs"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func undo(c *world.Cluster, args ...string) world.Output {
	return c.Daemon.Run(append([]string{"undo", nameOf(c), "--kubeconfig", c.Kubeconfig}, args...)...)
}

// withoutAllocated leaves out what the server and its controllers fill in.
func withoutAllocated(o *world.Object) map[string]any {
	fields := o.DeepCopy().Object
	graph.Drop(fields, "status", "metadata.uid", "metadata.resourceVersion", "metadata.creationTimestamp", "metadata.generation",
		"metadata.managedFields", "metadata.ownerReferences.uid")
	if o.GetName() == "allocated" {
		graph.Drop(fields, "spec.clusterIP", "spec.clusterIPs", "spec.ports.nodePort")
	}
	if o.GetKind() == "Job" {
		graph.DropGeneratedSelector(fields)
	}
	if o.GetKind() == "Pod" {
		graph.DropTokenVolume(fields)
	}
	return fields
}

func TestUndoPutsANamespaceBackAsItWas(t *testing.T) {
	w := shared(t)
	c, ns := w.Cluster("removal: {deleteCRDs: true}"), world.Name()
	group, pod := ns+".example.com", "containers: [{name: c, image: none}]"
	account, role := world.Make("v1", "ServiceAccount", ns, "app"), world.RBAC("Role", ns, "app").With("rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]")
	objects := c.Install(world.Namespace(ns), world.CRD(group, "v1", "Widget", "Namespaced"), world.PriorityClass(ns, 7), account, role, world.Binding(ns, "app", role, account),
		world.Make("v1", "Secret", ns, "password").With("stringData: {password: correct-horse-battery}"),
		world.Deployment(ns, "app", 2).With("spec: {template: {spec: {serviceAccountName: app, priorityClassName: %s}}}", ns),
		world.Make("batch/v1", "Job", ns, "job").With("spec: {template: {spec: {restartPolicy: Never, %s}}}", pod),
		world.Make("v1", "Service", ns, "allocated").With("spec: {type: NodePort, selector: {app: app}, ports: [{port: 80}]}"),
		world.Make("v1", "Service", ns, "chosen").With("spec: {type: NodePort, selector: {app: app}, ports: [{port: 80, nodePort: 30007}], clusterIP: 10.96.0.9}"),
		world.Make("v1", "Service", ns, "headless").With("spec: {clusterIP: None}"),
		world.Make(group+"/v1", "Widget", ns, "parent").With("spec: {size: 9007199254740993}, status: {ready: true}"))
	w.Await(world.Make("v1", "ServiceAccount", ns, "default"))
	deployment, widget := objects[7], objects[len(objects)-1]
	child := w.CreateAs("an-operator", world.ConfigMap(ns, "child").OwnedBy(widget))
	objects = append(objects, child, w.CreateAs("an-operator", world.ConfigMap(ns, "grandchild").OwnedBy(child)),
		c.One(world.Make("v1", "Pod", ns, "bare").With("spec: {priorityClassName: %s, %s}", ns, pod)))
	c.AwaitRecorded(objects...)
	pods := func() bool { return len(w.List(world.Make("v1", "Pod", ns, ""), "app=app")) == 2 }
	revised := func() bool { return w.Get(deployment).GetAnnotations() != nil }
	world.Until(t, "the Deployment's Pods", func() bool { return pods() && revised() })
	for i, o := range objects {
		objects[i] = w.Get(o)
	}
	c.Remove()
	w.AwaitGone(objects...)

	require.NoError(t, filepath.WalkDir(w.Daemon.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path) // a file that was being written may have gone
			assert.False(t, bytes.Contains(content, []byte(base64.StdEncoding.EncodeToString([]byte("correct-horse-battery")))), path)
		}
		return nil
	}))
	assert.Contains(t, exits(t, 0, undo(c, "-o", "yaml")), "kind: Widget")
	assert.Contains(t, exits(t, 0, undo(c, "--dry-run")), "16 to create")
	assert.Contains(t, exits(t, 4, undo(c)), "Create 16 objects?")
	assert.Nil(t, w.Get(objects[0]))

	assert.Contains(t, exits(t, 0, undo(c, "--yes")), "16 restored")
	world.Until(t, "the Deployment's new Pods", pods)
	for _, before := range objects {
		after := w.Get(before)
		require.NotNil(t, after, before.String())
		assert.Equal(t, withoutAllocated(before), withoutAllocated(after))
		world.Until(t, after.String()+" to be released", func() bool { return c.Row("objects", after).State == string(model.Released) })
	}
	assert.Equal(t, w.Get(widget).GetUID(), w.Get(child).GetOwnerReferences()[0].UID)
	assert.Contains(t, exits(t, 0, undo(c, "--yes")), "0 restored, 16 present")
	assert.Contains(t, exits(t, 0, w.Daemon.Run("remove", nameOf(c), "--yes", "--wait")), "0 to delete")
}

func TestWhatComesBackWithNoFieldsIsReleasedToo(t *testing.T) {
	w := shared(t)
	ns := w.NewNamespace()
	c := w.Cluster("match: [{namespaces: [%s], names: [bare], managers: [%s]}]", ns, world.Manager)
	bare := w.CreateAs(world.Manager, world.Make("v1", "ServiceAccount", ns, "bare"))
	c.AwaitRecorded(bare)
	w.Daemon.Post(c.Path+"/objects/"+bare.UID()+"/claim", nil)
	c.Remove()
	exits(t, 0, undo(c, "--yes"))
	world.Until(t, "the release", func() bool { return c.Row("objects", w.Get(bare)).State == string(model.Released) })
	assert.Contains(t, exits(t, 0, undo(c, "--yes")), "1 present")
}

func TestUndoSaysWhatItCannotRestore(t *testing.T) {
	w := shared(t)
	c, ns := w.Cluster("removal: {deleteVolumes: true}"), w.NewNamespace()
	owner := c.One(world.ConfigMap(ns, "owner"))
	made := c.Install(world.ConfigMap(ns, "taken"), world.Claim(ns, "data"), world.ConfigMap(ns, "child").OwnedBy(owner))
	w.Patch(world.Stranger, owner, "metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: child, uid: %s}]}", made[2].UID())
	c.Remove()
	other := w.Create(world.ConfigMap(ns, "taken").With("data: {key: other}"))

	exits(t, 3, undo(c, "--name", "never"))
	out := exits(t, 7, undo(c, "--yes"))
	assert.Regexp(t, "lost +ConfigMap .* taken +its name is taken", out)
	assert.Regexp(t, "restored +PersistentVolumeClaim .* a volume's data cannot be restored", out)
	assert.Equal(t, other.Object, w.Get(other).Object)
	assert.Equal(t, w.Get(made[2]).GetUID(), w.Get(owner).GetOwnerReferences()[0].UID)
	assert.Equal(t, w.Get(owner).GetUID(), w.Get(made[2]).GetOwnerReferences()[0].UID)
}

func TestUndoOfAProtectedMemberTakesBothServersAndNoOther(t *testing.T) {
	address, err := controlplane.FreeAddress()
	require.NoError(t, err)
	s := newSite(t, "--webhook-listen", address, "--webhook-url", "https://"+address)
	member := world.Own(t, controlplane.Options{NoControllers: true})
	credential := s.KubeconfigSecret("member", member.Config)
	credential.SetNamespace(s.namespace)
	s.Create(credential)
	c := s.cluster("target: {kubeconfigSecretRef: {name: member}}, removal: {protect: true}")
	c.Target = member
	class, owned := c.One(world.PriorityClass(c.Name, 1)), s.CreateAs(world.Manager, world.ConfigMap(s.namespace, "owned").OwnedBy(c.Anchor))
	exits(t, 0, s.Daemon.Run("remove", nameOf(c), "--now", "--yes", "--wait"))
	s.AwaitGone(c.Anchor, owned)

	assert.Contains(t, exits(t, 4, undo(c, "--yes")), "--target-kubeconfig")
	assert.Nil(t, s.Get(c.Anchor))
	assert.Nil(t, s.Get(class))
	exits(t, 0, undo(c, "--yes", "--target-kubeconfig", member.Kubeconfig))
	assert.NotNil(t, member.Get(class))
	assert.Equal(t, withoutAllocated(c.Anchor), withoutAllocated(s.Get(c.Anchor)))
	assert.Equal(t, s.Get(c.Anchor).GetUID(), s.Get(owned).GetOwnerReferences()[0].UID)
	c.AwaitPhase(model.Active)
}

func TestNothingIsDeletedThatCannotBeSaved(t *testing.T) {
	s := newSite(t)
	clusters, ns := s.clusters(2, ""), s.NewNamespace()
	unsaved, brief := s.cluster("removal: {undoFor: 0s}"), s.cluster("removal: {undoFor: 1s}")
	objects := map[*world.Cluster]*world.Object{}
	for _, c := range append(clusters, unsaved, brief) {
		objects[c] = c.One(world.ConfigMap(ns, c.Name))
	}
	key := s.Create(world.Make("v1", "Secret", s.namespace, "inventoryd-"+s.shard+"-undo").With("stringData: {key: short}"))
	s.Delete(clusters[0].Anchor)
	assert.Contains(t, clusters[0].AwaitCondition(v1alpha1.ConditionBlocked, true, "CannotSave").Message, "needs 32 random bytes")
	unsaved.Remove()
	exits(t, 3, undo(unsaved, "--yes"))

	// A file in the folder's place fails every write, as a full disk does.
	folder := filepath.Join(s.Daemon.Dir, "undo")
	require.NoError(t, os.WriteFile(folder, nil, 0o600))
	s.Delete(key)
	world.Until(t, "the disk to be named", func() bool {
		return strings.Contains(clusters[0].AwaitCondition(v1alpha1.ConditionBlocked, true, "CannotSave").Message, folder)
	})
	s.AssertAlive(objects[clusters[0]])
	require.NoError(t, os.Remove(folder))
	exits(t, 0, s.Daemon.Run("remove", nameOf(clusters[0]), "--yes", "--wait"))

	s.Delete(s.Get(key))
	brief.Remove()
	clusters[1].Remove()
	assert.Contains(t, exits(t, 7, undo(clusters[0], "--yes")), "the key that it was sealed with is lost")
	exits(t, 0, undo(clusters[1], "--yes"))
	world.Until(t, "the expired manifests to be erased", func() bool { files, _ := os.ReadDir(folder); return len(files) == 2 })
	assert.Regexp(t, "inventoryd_undo_size_bytes [1-9]", s.scrape())
}

func TestCleanFirstWritesAFileThatKubectlTakes(t *testing.T) {
	w := shared(t)
	ns, path := w.NewNamespace(), filepath.Join(t.TempDir(), "saved.yaml")
	marker := "metadata: {labels: {app.kubernetes.io/managed-by: Helm}, annotations: {meta.helm.sh/release-name: web, meta.helm.sh/release-namespace: " + ns + "}}"
	settings := w.CreateAs("helm", world.ConfigMap(ns, "settings").With("%s", marker))
	secret := w.CreateAs("helm", world.Make("v1", "Secret", ns, "password").With("%s, stringData: {a: b}", marker))
	clean := func(to string) world.Output {
		return world.Run(t, "", "scan", "--kubeconfig", w.Kubeconfig, "-n", ns, "--clean", "--yes", "--assume-gone", "helm/"+ns+"/web", "--save-to", to)
	}
	assert.Contains(t, exits(t, 1, clean(filepath.Join(path, "no", "such"))), "nothing was deleted")
	w.AssertAlive(settings, secret)

	out := exits(t, 0, clean(path))
	assert.Contains(t, out, "kubectl apply -f "+path)
	assert.Contains(t, out, "Secrets are left out")
	w.AwaitGone(settings, secret)
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())

	kubectl, err := programs.Find(t.Context(), "kubectl")
	require.NoError(t, err)
	applied, err := exec.CommandContext(t.Context(), kubectl, "--kubeconfig", w.Kubeconfig, "--cache-dir", t.TempDir(), "apply", "--validate=false", "-f", path).CombinedOutput()
	require.NoError(t, err, "%s", applied)
	assert.Equal(t, settings.Field("data"), w.Get(settings).Field("data"))
	assert.Nil(t, w.Get(secret))
}
