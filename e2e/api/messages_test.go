package api_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func TestABadDurationIsRefusedInWords(t *testing.T) {
	w := parallel(t)
	for _, field := range []string{"gracePeriod", "undoFor", "expireAfter", "stuckAfter", "abandonAfter"} {
		tc := world.TrackedCluster(world.Home, world.Name()).With("spec: {removal: {%s: 2 days}}", field)
		_, err := w.Resource(tc).Create(t.Context(), tc.Unstructured, metav1.CreateOptions{})
		require.ErrorContains(t, err, "use a duration such as")
		assert.NotContains(t, err.Error(), "[0-9]")
	}
	w.Cluster("removal: {gracePeriod: 1w2.5d, abandonAfter: null}")
}

func TestAStuckRemovalSaysWhatToType(t *testing.T) {
	w := parallel(t)
	c := w.Cluster("removal: {stuckAfter: 1s}")
	c.One(world.ConfigMap(w.NewNamespace(), "held").With("metadata: {finalizers: [example.com/held]}"))
	w.Delete(c.Anchor)
	command := "inventoryd remove " + keyOf(c).String() + " --strip-finalizers"
	assert.Contains(t, c.AwaitCondition(v1alpha1.ConditionBlocked, true, "Stuck").Message, command)
	assert.Contains(t, ok(t, w.Daemon.Run("plan", c.Name)), command)
	ok(t, w.Daemon.Run("remove", keyOf(c).String(), "--strip-finalizers", "--yes", "--wait"))
}

func TestACredentialsFaultIsNamed(t *testing.T) {
	w := parallel(t)
	wrong := rest.AnonymousClientConfig(w.Config)
	wrong.BearerToken = "not-a-token"
	track := func(secret *world.Object) *world.Cluster {
		w.Create(secret)
		return w.Track(world.TrackedCluster(world.Home, world.Name()).With("spec: {anchors: null, target: {kubeconfigSecretRef: {name: %s}}}", secret.GetName()))
	}
	misplaced := track(world.Make("v1", "Secret", world.Home, world.Name()).With("stringData: {config: a}"))
	assert.Contains(t, misplaced.AwaitCondition(v1alpha1.ConditionReady, false, "CredentialUnusable").Message, `has the keys ["config"]`)

	secret := w.KubeconfigSecret(world.Name(), wrong)
	refused := track(secret)
	message := refused.AwaitCondition(v1alpha1.ConditionReady, false, "TargetDenied").Message
	assert.Contains(t, message, "replace it in Secret/"+world.Home+"/"+secret.GetName())
	assert.NotRegexp(t, "(?i)grant|let it get", message)

	config, err := clientcmd.Load([]byte(secret.Field("stringData", "value").(string)))
	require.NoError(t, err)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(*config, file))
	fails(t, 5, "log in again", world.Run(t, "", "scan", "--kubeconfig", file))
	fails(t, 5, "log in again", world.Run(t, "", "clusters", "--kubeconfig", file))

	w.Delete(w.Get(secret))
	assert.NotContains(t, refused.AwaitCondition(v1alpha1.ConditionCredentialStale, true, "").Message, "good")
}
