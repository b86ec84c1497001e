package install

import (
	"net/http"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

// restricted has a namespace refuse every pod that could run as root.
const restricted = "metadata: {labels: {pod-security.kubernetes.io/enforce: restricted}}"

func (s *site) helm(kubeconfig, verb string, args ...string) *exec.Cmd {
	args = append([]string{verb, s.name(), "--namespace=" + s.namespace}, args...)
	if verb != "uninstall" && s.shard != "" {
		args = append(args, "--set=shard="+s.shard)
	}
	return tool(s.t, "helm", kubeconfig, args...)
}

func (s *site) install(args ...string) string {
	s.t.Helper()
	return succeed(s.t, s.helm(s.Kubeconfig, "install", append(args, chart)...))
}

// pod waits until Kubernetes' controllers have made the site's pod of one component.
func (s *site) pod(component string) (object *world.Object, pod corev1.Pod) {
	s.t.Helper()
	world.Until(s.t, "the "+component+" pod", func() bool {
		pods := s.List(world.Make("v1", "Pod", s.namespace, ""), "app.kubernetes.io/component="+component+",app.kubernetes.io/instance="+s.name())
		if len(pods) == 1 {
			object = pods[0]
		}
		return object != nil
	})
	require.NoError(s.t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pod))
	return object, pod
}

func (s *site) kubeconfigOf(pod corev1.Pod) string {
	return kubeconfigOf(s.t, s.ConfigFor(world.Make("v1", "ServiceAccount", pod.Namespace, pod.Spec.ServiceAccountName)))
}

// runPod starts the daemon as its pod would, but on loopback and in a folder of the test's, and passes its probes.
func (s *site) runPod() corev1.Pod {
	s.t.Helper()
	_, pod := s.pod("daemon")
	container := pod.Spec.Containers[0]
	require.Equal(s.t, "serve", container.Args[0])
	ports := map[string]string{}
	for _, port := range container.Ports {
		ports[":"+strconv.Itoa(int(port.ContainerPort))] = port.Name
	}
	var flags []string
	for _, arg := range container.Args[1:] {
		switch flag, value, _ := strings.Cut(arg, "="); flag {
		case "--data-dir":
			assert.True(s.t, slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == "data" && m.MountPath == value }))
		case "--metrics-listen":
			assert.Equal(s.t, "metrics", ports[value])
		case "--listen":
			assert.Equal(s.t, "api", ports[value])
			s.api = freeAddress(s.t)
			flags = append(flags, flag+"="+s.api)
		case "--webhook-listen":
			assert.Equal(s.t, "webhook", ports[value])
			address := freeAddress(s.t)
			flags = append(flags, flag+"="+address, "--webhook-url=https://"+address)
		default:
			flags = append(flags, arg)
		}
	}
	s.start(s.kubeconfigOf(pod), flags...)
	for _, p := range []*corev1.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		require.Equal(s.t, "metrics", p.HTTPGet.Port.StrVal)
		awaitProbe(s.t, s.metrics, p.HTTPGet.Path, http.StatusOK)
	}
	return pod
}

// uninstall runs `helm uninstall`, and its hook's pod.
func (s *site) uninstall(kubeconfig string) {
	s.t.Helper()
	s.runHook(s.helm(kubeconfig, "uninstall"))
}

// runHook runs Helm, and the chart's hook as its pod would. It leaves the daemon stopped.
func (s *site) runHook(helm *exec.Cmd) {
	s.t.Helper()
	var log strings.Builder
	helm.Stdout, helm.Stderr = &log, &log
	require.NoError(s.t, helm.Start())

	object, pod := s.pod("uninstall")
	out := world.Run(s.t, "", append(pod.Spec.Containers[0].Args, "--kubeconfig="+s.kubeconfigOf(pod))...)
	require.Zero(s.t, out.Code, "%+v", out)
	_, err := s.Resource(object).Patch(s.t.Context(), pod.Name, types.MergePatchType, []byte(`{"status": {"phase": "Succeeded"}}`), metav1.PatchOptions{}, "status")
	require.NoError(s.t, err)
	require.NoError(s.t, helm.Wait(), &log)
	s.Daemon.Stop()
	s.AwaitGone(object)
}

// may asks the API server. resource is written plural.group/subresource.
func (s *site) may(user, verb, resource, namespace, name string) bool {
	s.t.Helper()
	attributes := &authorizationv1.ResourceAttributes{Verb: verb, Namespace: namespace, Name: name}
	resource, attributes.Subresource, _ = strings.Cut(resource, "/")
	attributes.Resource, attributes.Group, _ = strings.Cut(resource, ".")
	review, err := authorization.NewForConfigOrDie(s.Config).SubjectAccessReviews().Create(s.t.Context(),
		&authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: attributes}}, metav1.CreateOptions{})
	require.NoError(s.t, err)
	return review.Status.Allowed
}

func (s *site) account() string { return kube.ServiceAccountUser(s.namespace, s.name()) }

// clusterWide lists what the site's installation has outside any namespace.
func (s *site) clusterWide() (objects []*world.Object) {
	const admission = "admissionregistration.k8s.io/v1"
	for _, kind := range []*world.Object{
		world.RBAC("ClusterRole", "", ""), world.RBAC("ClusterRoleBinding", "", ""), world.Make(admission, "ValidatingWebhookConfiguration", "", ""),
	} {
		for _, o := range s.List(kind, "app.kubernetes.io/name=inventoryd") {
			if strings.HasPrefix(o.GetName(), s.name()+".") {
				objects = append(objects, o)
			}
		}
	}
	return objects
}

// tenant makes a ServiceAccount that is granted to TrackedClusters, and may do anything in its namespace.
func (s *site) tenant(namespace string) string {
	account := s.Create(world.Make("v1", "ServiceAccount", namespace, world.Name()).With(`metadata: {annotations: {inventoryd.dev/credential: "true"}}`))
	s.Create(world.Binding(namespace, world.Name(), world.RBAC("ClusterRole", "", "cluster-admin"), account))
	return account.GetName()
}
