package preset

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

const vclusterMarker = "vcluster.loft.sh/managed-by"

var deploymentKind = model.GroupKind{Group: "apps", Kind: "Deployment"}

var vcluster = Preset{
	Name:    "vcluster",
	Summary: "A vcluster on its host: its chart, its syncer's copies, its volumes and its namespace",
	Anchor: AnchorKind{
		GroupKind: model.Service, Resource: "services", Version: "v1", Namespaced: true,
		Selector: "app=vcluster,release,!" + vclusterMarker,
	},
	spec: func(c Cluster) v1alpha1.Spec {
		return v1alpha1.Spec{
			// A running syncer answers the loss of a copy by deleting the tenant's
			// original, so its workload keeps the cluster alive too.
			Anchors: []v1alpha1.Anchor{
				{APIVersion: "v1", Kind: "Service", Namespace: c.Namespace, Name: c.Name},
				{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: c.Namespace, Name: c.Name},
				{APIVersion: "apps/v1", Kind: "Deployment", Namespace: c.Namespace, Name: c.Name},
			},
			Removal: &v1alpha1.Removal{WaitFor: []v1alpha1.Anchor{
				// Its Pod may outlive the workload. As an anchor, protect would stop it from restarting.
				{APIVersion: "v1", Kind: "Pod", Namespace: c.Namespace, Labels: map[string]string{"app": "vcluster", "release": c.Name}},
				// A new install writes its record, its accounts and its config before any anchor.
				{APIVersion: "v1", Kind: "Secret", Namespace: c.Namespace, Labels: map[string]string{"owner": "helm", "name": c.Name, "status": "pending-install"}},
			}},
			Match: slices.Concat(vclusterNamespacedRules(c), vclusterScopedRules(vclusterScopedMarker(c)), vclusterChartRules(c), vclusterInstallRules(c)),
			Sync: &v1alpha1.Sync{Source: v1alpha1.Source{
				KubeconfigSecretRef: &v1alpha1.SecretRef{Namespace: c.Namespace, Name: "vc-" + c.Name, Key: "config"},
			}},
		}
	},
	// The chart's other Services have the same labels under other names.
	identify: func(o Object) (string, bool) {
		return o.Name, o.Labels["app"] == "vcluster" && o.Labels["release"] == o.Name
	},
	attribution: vclusterAttribution,
	vouch:       vclusterVouch,
	hints:       []model.GroupKind{model.Secret},
	selectors:   map[model.GroupKind]string{model.Secret: helmRecords},
	elsewhere:   insideVcluster,
	scanRules:   vclusterScanRules,
	release:     vclusterRelease,
}

func vclusterNamespacedRules(c Cluster) []v1alpha1.Rule {
	return []v1alpha1.Rule{{
		// A namesake in another namespace writes the same value.
		Labels: map[string]string{vclusterMarker: c.Name}, Namespaces: []string{c.Namespace},
		Managers: []string{"vcluster"}, NeverAdopts: true, CopiesKeepMarkers: true,
	}}
}

// vclusterChartRules ask for more than the release's annotations, because the
// chart may be one part of a release that lives on without it. The data claim
// needs no rule: it is derived from the StatefulSet.
func vclusterChartRules(c Cluster) []v1alpha1.Rule {
	rules := []v1alpha1.Rule{
		{Labels: map[string]string{"app": "vcluster", "release": c.Name}},
		{Labels: map[string]string{"app": "vcluster-etcd", "release": c.Name}},
		{Names: []string{
			"vc-" + c.Name, "vc-" + c.Name + "-v-" + c.Namespace, "vc-config-" + c.Name, "vc-workload-" + c.Name,
			"vc-cp-" + c.Name, "vc-kube-dns-" + c.Name, "vc-snapshot-" + c.Name, "vc-work-" + c.Name,
		}},
	}
	for i := range rules {
		rules[i].Annotations = map[string]string{helmRelease: c.Name, helmReleaseNamespace: c.Namespace}
		rules[i].Managers = slices.Clone(HelmManagers)
	}
	return rules
}

// vclusterInstallRules match Helm's records of the release, and a namespace that `vcluster create` made.
func vclusterInstallRules(c Cluster) []v1alpha1.Rule {
	// Helm writes its records under the name of its user agent.
	records := byName(append([]string{"Helm"}, HelmManagers...), c.Namespace, []string{"secrets"}, helmRecordPrefix+c.Name+".v*")
	records.Labels = map[string]string{"owner": "helm", "name": c.Name}
	namespace := byName([]string{"vcluster", "vcluster.exe", "vcluster-*", "vclusterctl"}, "", []string{"namespaces"}, c.Namespace)
	namespace.Annotations = map[string]string{"vcluster.loft.sh/created": "true"}
	return []v1alpha1.Rule{records, namespace}
}

func vclusterRelease(c Cluster) Release {
	return Release{Cluster: c, Parts: []model.Ref{
		model.ServiceAccount.Named(c.Namespace, "vc-"+c.Name),
		model.Role.Named(c.Namespace, "vc-"+c.Name),
		model.RoleBinding.Named(c.Namespace, "vc-"+c.Name),
		model.Secret.Named(c.Namespace, "vc-config-"+c.Name),
		model.ClusterRole.Named("", "vc-"+c.Name+"-v-"+c.Namespace),
		model.ClusterRoleBinding.Named("", "vc-"+c.Name+"-v-"+c.Namespace),
	}}
}

// vclusterScanRules match no more than a scan can attribute.
func vclusterScanRules(a Attribution) []v1alpha1.Rule {
	switch {
	case a.Marker != "":
		return vclusterScopedRules(a.Marker)
	case a.clusterScoped:
		rule := vclusterChartRules(a.Cluster)[0]
		rule.Scope = v1alpha1.ScopeCluster
		return []v1alpha1.Rule{rule}
	}
	return append(vclusterNamespacedRules(a.Cluster), vclusterScopedRules(vclusterScopedMarker(a.Cluster))...)
}

// vclusterScopedRules match cluster-scoped kinds only, because a vcluster may
// be named team-a-x-dev and so write this value on namespaced copies.
func vclusterScopedRules(marker string) []v1alpha1.Rule {
	rule := func() v1alpha1.Rule {
		return v1alpha1.Rule{
			Labels: map[string]string{vclusterMarker: marker}, Scope: v1alpha1.ScopeCluster,
			Managers: []string{"vcluster"}, CopiesKeepMarkers: true,
		}
	}
	// The syncer also writes to the host's own namespaces and volumes, so the
	// marker is proof only on these kinds, under a translated name.
	copies := rule()
	copies.NeverAdopts = true
	copies.Names = []string{"vcluster-*"}
	copies.Resources = []string{
		"priorityclasses.scheduling.k8s.io", "storageclasses.storage.k8s.io",
		"persistentvolumes", "volumesnapshotcontents.snapshot.storage.k8s.io",
	}
	return []v1alpha1.Rule{copies, rule()}
}

// vclusterScopedMarker returns the marker's value on cluster-scoped copies.
func vclusterScopedMarker(c Cluster) string {
	value := c.Namespace + "-x-" + c.Name
	if len(value) <= 63 {
		return value
	}
	sum := sha256.Sum256([]byte(value))
	return strings.ReplaceAll(value[:52]+"-"+hex.EncodeToString(sum[:5]), ".-", "-")
}

// mayBeCut allows for the dot that a cut drops.
func mayBeCut(marker string) bool { return len(marker) >= 62 }

func vclusterAttribution(o Object) (Attribution, bool) {
	value := o.Labels[vclusterMarker]
	if value == "" {
		return vclusterChartAttribution(o)
	}
	if o.Namespace == "" {
		// Inside a vcluster, Nodes and CSINodes carry its bare name.
		if !strings.Contains(value, "-x-") && !mayBeCut(value) {
			return Attribution{}, false
		}
		// The value cannot always be read back, so it is compared with what each
		// living cluster would write. The name is only for people.
		return Attribution{Cluster: vclusterBehind(value), Marker: value, keys: [3]key{writing(value)}}, true
	}
	c := Cluster{o.Namespace, value}
	if slices.ContainsFunc(o.Owners, func(r metav1.OwnerReference) bool { return r.Kind == "Service" && r.Name == value }) {
		return Attribution{Cluster: c, keys: [3]key{exactly(c)}}, true
	}
	// Under namespace sync or --target-namespace, copies have no owner and their
	// vcluster runs in another namespace.
	return Attribution{Cluster: c, keys: [3]key{exactly(c), anyNamed(value), writing(value)}}, true
}

// vclusterChartAttribution finds what of the chart outlives a deleted namespace.
func vclusterChartAttribution(o Object) (Attribution, bool) {
	c := Cluster{o.Annotations[helmReleaseNamespace], o.Annotations[helmRelease]}
	ofChart := o.Labels["app"] == "vcluster" && o.Labels["release"] == c.Name && c.Name != "" && c.Namespace != ""
	if o.Namespace != "" || !ofChart || isCopy(o) || o.Labels[karmadaManaged] != "" {
		return Attribution{}, false
	}
	return Attribution{Cluster: c, keys: [3]key{exactly(c)}, clusterScoped: true}, true
}

// vclusterBehind reads a cluster-scoped marker back, if it has one reading only.
func vclusterBehind(marker string) Cluster {
	at := strings.Index(marker, "-x-")
	if at < 0 || at != strings.LastIndex(marker, "-x-") || mayBeCut(marker) {
		return Cluster{}
	}
	return Cluster{marker[:at], marker[at+len("-x-"):]}
}

func vclusterVouch(o Object) []voucher {
	running := func(name string) []voucher {
		c := Cluster{o.Namespace, name}
		return []voucher{{alive: exactly(c)}, {alive: writing(vclusterScopedMarker(c))}}
	}
	ofChart := strings.HasPrefix(o.Labels["app"], "vcluster") && !isCopy(o)
	// With --target-namespace the marker holds the namespace of the copies, which
	// only they reveal. Those of Services outlast a pause.
	var revealed []voucher
	if name := o.Labels[vclusterMarker]; name != "" && len(o.Owners) == 0 {
		revealed = []voucher{{alive: writing(vclusterScopedMarker(Cluster{o.Namespace, name})), provided: anyNamed(name)}}
	}
	switch o.GroupKind {
	case model.Service, model.StatefulSet, deploymentKind:
		// As for an anchor, the name is enough: charts differ in their labels.
		if ofChart {
			return append(running(o.Name), voucher{alive: anyNamed(o.Name)})
		}
		return append(running(o.Name), revealed...)
	case model.Secret:
		// Helm writes its record before the Service. A redeploy may take the old copies over.
		if strings.HasPrefix(helmStatus(o), "pending-") {
			return running(o.Labels["name"])
		}
	case model.Pod:
		// A syncer outlives its workload while it shuts down, or if it was orphaned.
		if name := o.Labels["release"]; ofChart && name != "" {
			return append(running(name), voucher{alive: anyNamed(name)})
		}
		return revealed
	}
	return nil
}

// insideVcluster recognises a tenant's API server. The syncer writes there too,
// and brings the host's markers along, whose anchors are on the host.
func insideVcluster(o Object) string {
	var sign bool
	switch {
	case o.GroupKind == model.Node:
		sign = o.Labels["vcluster.loft.sh/fake-node"] != "" || o.Labels[vclusterMarker] != ""
	case o.Namespace == metav1.NamespaceDefault && o.Name == "kubernetes":
		// The syncer points this Service and its endpoints at itself.
		sign = slices.ContainsFunc(o.Writers, func(w metav1.ManagedFieldsEntry) bool { return w.Manager == "vcluster" })
	}
	if !sign {
		return ""
	}
	return o.Named(o.Namespace, o.Name).String() + " shows that this is the inside of a vcluster: scan its host"
}
