package guard

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func randomWards(random *rand.Rand, n int) (guardedObjects []guardedObject) {
	for range n {
		ref := model.ConfigMap.Named(fmt.Sprint("namespace-", random.IntN(1000)), "o")
		ref.UID = fmt.Sprintf("%018x%018x", random.Uint64(), random.Uint64())
		guardedObjects = append(guardedObjects, guardedObject{&model.Record{Ref: ref, Facts: model.Facts{Resource: "configmaps"}}, causes[random.IntN(len(causes))], nil})
	}
	return guardedObjects
}

func TestAPolicySaysWhatItGuardsInAnyOrder(t *testing.T) {
	random, removal := rand.New(rand.NewPCG(1, 2)), v1alpha1.Removal{Guard: []string{"system"}}
	for range 30 {
		guardedObjects, want, got := randomWards(random, random.IntN(2000)), map[string]cause{}, map[string]cause{}
		for _, w := range guardedObjects {
			want[w.UID] = w.cause
		}
		policy := spec(model.Key{}, removal, guardedObjects)
		guardedBy(&policy, got)
		require.Equal(t, want, got)
		random.Shuffle(len(guardedObjects), func(i, j int) { guardedObjects[i], guardedObjects[j] = guardedObjects[j], guardedObjects[i] })
		require.Equal(t, policy, spec(model.Key{}, removal, guardedObjects))
	}
}

func TestANameIsValidAndTellsClustersApart(t *testing.T) {
	names := map[string]bool{}
	for n := range 126 {
		for _, home := range []string{"a", "b"} {
			name := Name(home, model.Key{Namespace: "ns", Name: strings.Repeat("x.", n) + "y"})
			require.Empty(t, validation.IsDNS1123Subdomain(name), name)
			require.False(t, names[name])
			names[name] = true
		}
	}
}

func TestTheLargestPolicyIsWithinTheServersLimits(t *testing.T) {
	k := world.Own(t, controlplane.Options{NoControllers: true})
	if !k.HasPolicies() {
		t.Skip(world.NoPolicies)
	}
	guarded, free := k.Create(world.ConfigMap(metav1.NamespaceDefault, "guarded")), k.Create(world.ConfigMap(metav1.NamespaceDefault, "free"))
	guardedObjects := randomWards(rand.New(rand.NewPCG(1, 2)), mostGuarded)
	guardedObjects[0].UID = guarded.UID()
	wanted := spec(model.Key{Namespace: "ns", Name: "dev"}, v1alpha1.Removal{Guard: []string{"system"}, GuardHint: strings.Repeat("h", 512)}, guardedObjects)
	client, meta := k.Conn.Typed().AdmissionregistrationV1(), metav1.ObjectMeta{Name: "largest"}
	live, err := client.ValidatingAdmissionPolicies().Create(t.Context(), &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: meta, Spec: wanted}, metav1.CreateOptions{})
	require.NoError(t, err)
	assert.Equal(t, wanted, live.Spec, "the server adds no default, which would make every pass a write")
	_, err = client.ValidatingAdmissionPolicyBindings().Create(t.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: meta, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: meta.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}, metav1.CreateOptions{})
	require.NoError(t, err)

	config := rest.CopyConfig(k.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system", Groups: []string{"system:masters"}}
	remove := func(o *world.Object) error {
		return kubernetes.NewForConfigOrDie(config).CoreV1().RESTClient().Delete().Namespace(o.GetNamespace()).Resource("configmaps").Name(o.GetName()).
			Param("dryRun", metav1.DryRunAll).Do(t.Context()).Error()
	}
	world.Until(t, "the policy to hold", func() bool { return remove(guarded) != nil })
	assert.ErrorContains(t, remove(guarded), "inventoryd guards")
	assert.NoError(t, remove(free))
}
