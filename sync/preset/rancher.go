package preset

import (
	"strings"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

var rancherAnchor = AnchorKind{
	GroupKind: model.GroupKind{Group: "management.cattle.io", Kind: "Cluster"}, Resource: "clusters", Version: "v3", NeedsSpec: true,
	Heirs: []string{"provisioning.cattle.io"},
}

var rancher = Preset{
	Name:    "rancher",
	Summary: "What importing a cluster into Rancher puts in it",
	Member:  true,
	Anchor:  rancherAnchor,
	spec: func(c Cluster) v1alpha1.Spec {
		return v1alpha1.Spec{
			Anchors: []v1alpha1.Anchor{rancherAnchor.named(c)},
			// Rancher's own kubeconfig leads through its proxy, which closes with the
			// anchor. This Secret is the operator's to make, beside the TrackedCluster.
			Target: &v1alpha1.Target{KubeconfigSecretRef: &v1alpha1.SecretRef{Name: c.Name + "-direct-kubeconfig", Key: "value"}},
			Match:  rancherRules(),
			Removal: &v1alpha1.Removal{
				Guard:     []string{"system:serviceaccount:default:cattle-cleanup-*"},
				GuardHint: "Rancher does not wait for this Job. To end its retries, delete the Job cattle-cleanup-* in the namespace default.",
				// A Rancher server lives in cattle-system and needs the same objects.
				Unless: []v1alpha1.ObjectName{{Kind: "Service", Namespace: "cattle-system", Name: "rancher"}},
			},
		}
	},
	identify: func(o Object) (string, bool) {
		internal, _ := o.Spec["internal"].(bool)
		return o.Name, o.Name != "local" && !internal
	},
}

// rancherRules go by name, as no marker names a cluster. Nothing matches all of
// cattle-system: other software may run there.
func rancherRules() []v1alpha1.Rule {
	const system, impersonation = "cattle-system", "cattle-impersonation-system"
	// A person applies the manifest with kubectl, or Turtles does as "manager".
	// What `kubectl create` made was there before.
	importers := []string{"kubectl-client-side-apply", "kubectl", "manager", "rancher", "agent"}
	itself := []string{"rancher", "agent"}
	// Helm writes its records under the name of its user agent.
	chart := []string{"helm", "Helm", "webhook", "rancher", "agent"}
	webhook := append([]string{"kubectl-client-side-apply"}, chart...)
	of := func(resources ...string) []string { return resources }
	pullSecrets := func(label string) v1alpha1.Rule {
		rule := byName(importers, system, of("secrets"))
		rule.Labels = map[string]string{label: "true"}
		return rule
	}
	return []v1alpha1.Rule{
		// The import manifest.
		byName(importers, "", of("namespaces"), system),
		byName(importers, "", of(clusterRoles), "cattle-admin", "proxy-clusterrole-kubeapiserver"),
		byName(importers, "", of(clusterRoleBindings), "cattle-admin-binding", "proxy-role-binding-kubernetes-master"),
		byName(importers, "", of("priorityclasses.scheduling.k8s.io"), "cattle-cluster-agent-priority-class"),
		byName(importers, system, of("serviceaccounts"), "cattle"),
		byName(importers, system, of("secrets"), "cattle-credentials-*", "cattle-private-registry"),
		byName(importers, system, of("deployments.apps", "services"), "cattle-cluster-agent", "cattle-cluster-agent-bootstrap"),
		byName(importers, system, of("daemonsets.apps"), "kube-api-auth"),
		byName(importers, system, of("poddisruptionbudgets.policy"), "cattle-cluster-agent-pod-disruption-budget"),
		pullSecrets("management.cattle.io/cattle-cluster-agent-pull-secret"),

		// What the agent and the server add. Unmatched, it would keep cattle-system as shared.
		byName(itself, system, of("secrets"), "cattle-token-*", "stv-aggregation", "serving-cert",
			"tls-rancher", "tls-rancher-internal", "tls-rancher-internal-ca"),
		pullSecrets("management.cattle.io/rancher-managed-pull-secret"),
		byName(itself, system, of("configmaps"), rancherMigrations()...),
		byName(itself, "", of("namespaces", clusterRoles, clusterRoleBindings), "cattle-impersonation-*"),
		byName(itself, impersonation, of("serviceaccounts", "secrets"), "cattle-impersonation-*"),

		// The webhook's chart, and what the webhook makes when it starts.
		byName(chart, system, of("deployments.apps", "services", "serviceaccounts"), "rancher-webhook"),
		byName(chart, system, of("secrets"), "sh.helm.release.v1.rancher-webhook.v*", "cattle-webhook-ca", "cattle-webhook-tls"),
		byName(webhook, "", of(clusterRoleBindings), "rancher-webhook"),
		byName(webhook, "", of("validatingwebhookconfigurations.admissionregistration.k8s.io",
			"mutatingwebhookconfigurations.admissionregistration.k8s.io"), "rancher.cattle.io"),

		// The clean-up Job, which leaves itself and its cluster-wide rights behind if any DELETE of its is refused.
		byName(itself, "default", of("jobs.batch", "serviceaccounts"), rancherCleanup+"*"),
		byName(itself, "", of(clusterRoles, clusterRoleBindings), rancherCleanup+"*"),
	}
}

const rancherCleanup = "cattle-cleanup-"

// MadeForRemoval tells whether a known system makes an object of that name only once its cluster is being removed.
func MadeForRemoval(name string) bool { return strings.HasPrefix(name, rancherCleanup) }

// rancherMigrations names the ConfigMaps in which the Rancher that the agent embeds notes each migration as done.
func rancherMigrations() []string {
	return []string{
		"forceupgradelogout", "forcelocalprojectcreation", "forcesystemnamespaceassignment",
		"migratefrommachinetoplanesecret", "migrateencryptionkeyrotationleadertostatus", "migratedynamicschematomachinepools",
		"migraterkeclusterstate", "migratesystemagentvardirtodatadirectory", "migrateimportedclustermanagedfields",
		"migraterke2primeannotation", "migratecrtttokenstosecrets", "rkecleanupmigration", "managementnodecleanupmigration",
		"cleanupprovisioningclustermgmtonlyconditions", "disableunusedlinodenodedriver",
	}
}
