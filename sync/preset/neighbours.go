package preset

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

// This file holds what inventoryd knows of the other software on a cluster. To
// teach it more, add a row here and one to the test. A trailing "*" makes any
// name or manager a prefix.

// Controllers are the field managers of Kubernetes' own controllers, under the
// names that distributions run them. Their writes show no object's maker.
var Controllers = []string{
	"kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet", "clusterrole-aggregation-controller",
	"k3s", "microshift", "kubelite", "hyperkube",
}

// SharedManagers are field managers that unrelated programs and people have in common.
var SharedManagers = []string{"manager", "controller", "operator", "agent", "main", "Go-http-client", "OpenAPI-Generator", "kubectl", "kubectl-client-side-apply",
	"kubectl-create", "helm", "Helm", "helm-controller", "kustomize-controller", "argocd-controller", "Terraform", "terraform-provider-*"}

// Rewriters replace other managers' entries with their own when they take an
// object over, so what they own says nothing of who created it.
var Rewriters = []string{"kustomize-controller", "helm-controller", "argocd-controller", "kubectl"}

// Fixture is an object that a platform puts in every namespace.
type Fixture struct {
	Kind  model.GroupKind
	Names []string
	// Managers is empty if any may have written it.
	Managers []string
}

var openShift = []string{"openshift-controller-manager", "openshift.io/*", "cluster-policy-controller"}

// Fixtures keep no namespace.
var Fixtures = []Fixture{
	{model.ServiceAccount, []string{"default"}, nil},
	{model.ConfigMap, []string{"kube-root-ca.crt"}, nil},
	{model.ConfigMap, []string{"istio-ca-root-cert", "istio-ca-crl"}, []string{"pilot-discovery"}},
	{model.ConfigMap, []string{"openshift-service-ca.crt"}, append([]string{"service-ca-operator"}, Controllers...)},
	{model.ServiceAccount, []string{"builder", "deployer"}, slices.Concat(openShift, Controllers)},
	{model.RoleBinding, []string{"system:image-pullers", "system:image-builders", "system:deployers"}, slices.Concat(openShift, []string{"openshift-apiserver"})},
	{model.Secret, []string{
		"default-dockercfg-*", "builder-dockercfg-*", "deployer-dockercfg-*", "default-token-*", "builder-token-*", "deployer-token-*",
	}, slices.Concat(openShift, Controllers)},
}

// IsFixture tells whether an object is in its namespace only because the namespace is there.
func IsFixture(m *model.Meta) bool {
	return slices.ContainsFunc(Fixtures, func(f Fixture) bool {
		if !m.Is(f.Kind) || !match.Name(f.Names, m.Name) {
			return false
		}
		// An object that was created with no fields has no managedFields.
		return len(f.Managers) == 0 || len(m.Writers) == 0 ||
			slices.ContainsFunc(m.Writers, func(w model.Writer) bool { return match.Name(f.Managers, w.Manager) })
	})
}

// Issuer is a controller that makes an object for another, with no ownerReference.
type Issuer struct {
	From, Makes model.GroupKind
	// Annotation holds the name of the object, in the same namespace, that it was made for.
	Annotation string
	Managers   []string
}

// Issuers are the known ones.
var Issuers = []Issuer{
	{model.GroupKind{Group: "cert-manager.io", Kind: "Certificate"}, model.Secret, "cert-manager.io/certificate-name", []string{"cert-manager*"}},
	// Whoever writes a token Secret, Kubernetes deletes it with its account.
	{model.ServiceAccount, model.Secret, "kubernetes.io/service-account.name", slices.Concat(openShift, Controllers)},
}

// Deployer is a tool that marks what it applies.
type Deployer struct {
	Name     string
	Managers []string
	// Marks are the ways in which it says whose an object is.
	Marks []DeployerMark
	// Object is zero if the tool keeps no object for what it deploys.
	Object DeployerObject
}

// DeployerMark is a label or annotation that names a deployment.
type DeployerMark struct {
	// Either Label or Annotation holds the name, up to the first End if that is set.
	Label, Annotation, End string
	// Namespace is the key that holds the namespace, in the same section.
	Namespace string
	// Common is true for a key that others use too. It then counts only if the deployer wrote it.
	Common bool
}

// DeployerObject is the kind that stands for a deployment.
type DeployerObject struct {
	Kind model.GroupKind
	// Finalizer deletes what carries the mark, but for what has a keep marker among Spares.
	Finalizer string
	Spares    []string
	// Idle tells from the spec that the finalizer deletes nothing, and Remote that it acts on another cluster.
	Idle, Remote func(spec Fields) bool
	// Aliases returns the names by which marks know the object, if that is not its namespace and name.
	Aliases func(namespace, name string, status Fields) []string
	// Vouches is true if a mark means nothing once the object has gone.
	Vouches bool
}

// Fields is a part of an object's body.
type Fields map[string]any

func (f Fields) at(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(f, path...)
	return value
}

func (f Fields) text(path ...string) string {
	value, _ := f.at(path...).(string)
	return value
}

// HelmDeployer is Helm's name among the Deployers.
const HelmDeployer = "Helm release"

// HelmManagers are the names of the programs that run Helm.
var HelmManagers = []string{"helm*", "terraform-provider-helm*"}

func hasKubeConfig(spec Fields) bool { return spec["kubeConfig"] != nil }

// Deployers are the known ones.
var Deployers = []Deployer{{
	Name: HelmDeployer, Managers: HelmManagers,
	Marks: []DeployerMark{{Annotation: helmRelease, Namespace: helmReleaseNamespace}},
}, {
	Name: "Argo CD Application", Managers: []string{"argocd-controller", "argocd-application-controller"},
	Marks: []DeployerMark{
		{Annotation: "argocd.argoproj.io/tracking-id", End: ":"},
		{Label: "argocd.argoproj.io/instance"},
		{Label: "app.kubernetes.io/instance", Common: true},
	},
	Object: DeployerObject{
		Kind: model.GroupKind{Group: "argoproj.io", Kind: "Application"}, Finalizer: "resources-finalizer.argocd.argoproj.io*",
		Remote: func(spec Fields) bool {
			server, name := strings.TrimSuffix(spec.text("destination", "server"), "/"), spec.text("destination", "name")
			return (server != "" && server != "https://kubernetes.default.svc") || (name != "" && name != "in-cluster")
		},
		Aliases: func(namespace, name string, _ Fields) []string { return []string{name, namespace + "_" + name} },
	},
}, {
	Name: "Flux Kustomization", Managers: []string{"kustomize-controller"},
	Marks: []DeployerMark{{Label: "kustomize.toolkit.fluxcd.io/name", Namespace: "kustomize.toolkit.fluxcd.io/namespace"}},
	Object: DeployerObject{
		Kind: model.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}, Finalizer: "finalizers.fluxcd.io",
		Spares: []string{"kustomize.toolkit.fluxcd.io/prune", "kustomize.toolkit.fluxcd.io/reconcile"},
		Idle: func(spec Fields) bool {
			policy := cmp.Or(spec.text("deletionPolicy"), "MirrorPrune")
			return spec["suspend"] == true || policy == "Orphan" || (policy == "MirrorPrune" && spec["prune"] == false)
		},
		Remote: hasKubeConfig,
	},
}, {
	Name: "Flux HelmRelease", Managers: []string{"helm-controller"},
	Marks: []DeployerMark{{Label: "helm.toolkit.fluxcd.io/name", Namespace: "helm.toolkit.fluxcd.io/namespace"}},
	Object: DeployerObject{
		Kind: model.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}, Finalizer: "finalizers.fluxcd.io",
		Spares: []string{"helm.sh/resource-policy"},
		Idle:   func(spec Fields) bool { return spec["suspend"] == true }, Remote: hasKubeConfig,
		// Helm's own mark stays on what a HelmRelease leaves behind.
		Vouches: true,
	},
}, {
	Name: "kapp app", Managers: []string{"kapp"},
	Marks: []DeployerMark{{Label: "kapp.k14s.io/app"}},
	Object: DeployerObject{
		Kind: model.GroupKind{Group: "kappctrl.k14s.io", Kind: "App"}, Finalizer: "finalizers.kapp-ctrl.k14s.io/delete",
		Spares: []string{"kapp.k14s.io/delete-strategy"},
		Idle:   func(spec Fields) bool { return spec["noopDelete"] == true },
		Remote: func(spec Fields) bool { return spec.at("cluster", "kubeconfigSecretRef") != nil },
		Aliases: func(_, _ string, status Fields) []string {
			_, id, _ := strings.Cut(status.text("deploy", "kapp", "associatedResources", "label"), "=")
			return []string{id}
		},
	},
}, {
	Name: "kpt inventory", Marks: []DeployerMark{{Annotation: "config.k8s.io/owning-inventory"}},
}, {
	Name: "Gardener ManagedResource", Managers: []string{"gardener-resource-manager"},
	Marks: []DeployerMark{{Annotation: "resources.gardener.cloud/origin"}},
}}

// DeployerNamed returns nil if there is none.
func DeployerNamed(name string) *Deployer {
	return findDeployer(func(d *Deployer) bool { return d.Name == name })
}

// DeployerOf returns the tool whose object is of that kind, or nil.
func DeployerOf(kind model.GroupKind) *Deployer {
	return findDeployer(func(d *Deployer) bool { return d.Object.Kind == kind })
}

func findDeployer(test func(*Deployer) bool) *Deployer {
	for i := range Deployers {
		if test(&Deployers[i]) {
			return &Deployers[i]
		}
	}
	return nil
}

// AwaitedBy holds, for a kind whose finalizer waits until nothing uses the object, the kinds of its users.
var AwaitedBy = map[model.GroupKind][]model.GroupKind{
	{Group: "argoproj.io", Kind: "AppProject"}:                 {{Group: "argoproj.io", Kind: "Application"}, {Group: "argoproj.io", Kind: "ApplicationSet"}},
	{Group: "gateway.networking.k8s.io", Kind: "GatewayClass"}: {{Group: "gateway.networking.k8s.io", Kind: "Gateway"}},
}
