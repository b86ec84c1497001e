package install

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/sync/preset"
)

// againstSecret checks that a pod's kubeconfig is the Secret's, and returns its other arguments.
func againstSecret(t *testing.T, pod corev1.Pod) (args []string) {
	container := pod.Spec.Containers[0]
	assert.Contains(t, container.Args, "--kubeconfig=/etc/inventoryd/kubeconfig/karmada.config")
	assert.Contains(t, container.VolumeMounts, corev1.VolumeMount{Name: "kubeconfig", MountPath: "/etc/inventoryd/kubeconfig", ReadOnly: true})
	assert.True(t, slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Name == "kubeconfig" && v.Secret.SecretName == "karmada-admin"
	}))
	return slices.DeleteFunc(slices.Clone(container.Args), func(arg string) bool {
		return strings.HasPrefix(arg, "--kubeconfig=") || strings.HasPrefix(arg, "--data-dir=") || strings.HasPrefix(arg, "--metrics-listen=")
	})
}

func TestTheChartRunsAgainstAnotherAPIServer(t *testing.T) {
	t.Parallel()
	host, karmada := sharedSite(t), world.Shared(t, "member")
	host.install("--set=kubeconfigSecret.name=karmada-admin,kubeconfigSecret.key=karmada.config")
	assert.Empty(t, host.clusterWide())
	assert.False(t, host.may(host.account(), "get", "secrets", host.namespace, ""))

	_, pod := host.pod("daemon")
	args := againstSecret(t, pod)
	require.Equal(t, []string{"serve", "--namespace=" + host.namespace, "--shard=" + host.shard}, args, "nothing listens but the metrics")
	there := newSite(t, karmada, host.namespace, host.shard).start(karmada.Kubeconfig, args[1:]...)
	doesItsJob(there.cluster(""), karmada.NewNamespace())
	assert.Equal(t, "true", karmada.Get(world.Namespace(host.namespace)).GetLabels()[preset.KarmadaSkipLabel])

	helm := host.helm(host.Kubeconfig, "uninstall")
	require.NoError(t, helm.Start())
	_, hook := host.pod("uninstall")
	assert.NoError(t, helm.Process.Kill())
	_ = helm.Wait()
	out := world.Run(t, "", append(againstSecret(t, hook), "--kubeconfig="+karmada.Kubeconfig)...)
	assert.Zero(t, out.Code, "%+v", out)
}

func TestTheChartSuitsAStricterPlatform(t *testing.T) {
	t.Parallel()
	s := sharedSite(t)
	s.Patch(world.Stranger, world.Namespace(s.namespace), restricted)
	s.install(values(t, "{pinUser: false, networkPolicy: {webhookFrom: [{ipBlock: {cidr: 192.0.2.0/28}}]}}"))
	_, pod := s.pod("daemon")
	security := pod.Spec.SecurityContext
	assert.True(t, security.RunAsUser == nil && security.RunAsGroup == nil && security.FSGroup == nil && *security.RunAsNonRoot, "%+v", security)

	policy, err := s.Conn.Typed().NetworkingV1().NetworkPolicies(s.namespace).Get(t.Context(), s.name(), metav1.GetOptions{})
	require.NoError(t, err)
	assert.Subset(t, pod.Labels, policy.Spec.PodSelector.MatchLabels)
	from := map[int32]int{}
	for _, rule := range policy.Spec.Ingress {
		for _, port := range rule.Ports {
			from[port.Port.IntVal] = len(rule.From)
		}
	}
	assert.Equal(t, map[int32]int{9090: 0, 8443: 0, 9443: 1}, from)

	for flags, pinned := range map[string]bool{"--api-versions=apps/v1": true, "--api-versions=security.openshift.io/v1": false} {
		assert.Equal(t, pinned, strings.Contains(succeed(t, s.helm(s.Kubeconfig, "template", chart, flags)), "runAsUser"), flags)
	}
}
