package preset

import (
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

const (
	helmRelease          = "meta.helm.sh/release-name"
	helmReleaseNamespace = "meta.helm.sh/release-namespace"
	helmRecords          = "owner=helm"
	helmRecordPrefix     = "sh.helm.release.v1."
)

var helm = Preset{
	Name:    "helm",
	Summary: "What a Helm release installs",
	Anchor: AnchorKind{
		GroupKind: model.Secret, Resource: "secrets", Version: "v1", Namespaced: true,
		Selector: "owner=helm,status notin (superseded,uninstalled)",
	},
	spec: func(c Cluster) v1alpha1.Spec {
		return v1alpha1.Spec{
			Anchors: helmAnchors(c),
			Match: []v1alpha1.Rule{{
				// Helm puts these on what it adopts too.
				Annotations: map[string]string{helmRelease: c.Name, helmReleaseNamespace: c.Namespace},
				Managers:    slices.Clone(HelmManagers),
			}},
		}
	},
	identify: func(o Object) (string, bool) {
		name := o.Labels["name"]
		return name, helmRecordLives(o) && strings.HasPrefix(o.Name, helmRecordPrefix+name+".v")
	},
	attribution: func(o Object) (Attribution, bool) {
		// On a copy, the annotations speak of a release on another API server.
		if o.Annotations[helmReleaseNamespace] == "" || isCopy(o) || o.Labels[karmadaManaged] != "" {
			return Attribution{}, false
		}
		attribution, ok := attributionOf(Cluster{o.Annotations[helmReleaseNamespace], o.Annotations[helmRelease]})
		// Flux may store a release in another namespace than the annotation names.
		if ok && o.Labels["helm.toolkit.fluxcd.io/name"] != "" {
			attribution.keys[1] = anyNamed(attribution.Cluster.Name)
		}
		return attribution, ok
	},
	vouch: func(o Object) []voucher {
		switch name := o.Labels["name"]; {
		case helmRecordLives(o):
			return []voucher{{alive: exactly(Cluster{o.Namespace, name})}, {alive: anyNamed(name)}}
		case helmStatus(o) == "uninstalled":
			return []voucher{{ended: exactly(Cluster{o.Namespace, name})}}
		}
		return nil
	},
	selectors: map[model.GroupKind]string{model.Secret: helmRecords, model.ConfigMap: helmRecords},
	doubt:     "Helm may store the release elsewhere, as with the SQL driver",
}

// helmAnchors has one anchor for each status of a release that is installed.
// No single record will do, as old ones are pruned. Nor will all of them, as
// `uninstall --keep-history` leaves the uninstalled and superseded ones.
func helmAnchors(c Cluster) []v1alpha1.Anchor {
	records := func(kind string) v1alpha1.Anchor {
		return v1alpha1.Anchor{APIVersion: "v1", Kind: kind, Namespace: c.Namespace, Labels: map[string]string{"owner": "helm", "name": c.Name}}
	}
	var anchors []v1alpha1.Anchor
	for _, status := range []string{"deployed", "pending-install", "pending-upgrade", "pending-rollback", "failed", "uninstalling"} {
		anchor := records("Secret")
		anchor.Labels["status"] = status
		anchors = append(anchors, anchor)
	}
	// A release under HELM_DRIVER=configmap must not look uninstalled.
	return append(anchors, records("ConfigMap"))
}

func isHelmRecord(o Object) bool {
	return (o.GroupKind == model.Secret || o.GroupKind == model.ConfigMap) && o.Labels["owner"] == "helm" && o.Labels["name"] != ""
}

// helmStatus is empty for what is not the record of a release on this API server.
func helmStatus(o Object) string {
	if !isHelmRecord(o) || isCopy(o) {
		return ""
	}
	return o.Labels["status"]
}

func helmRecordLives(o Object) bool {
	status := o.Labels["status"]
	return isHelmRecord(o) && (o.GroupKind == model.ConfigMap || (status != "superseded" && status != "uninstalled"))
}

// IsHelmRelease tells whether a spec's anchors are a release's records, by the preset or by hand.
func IsHelmRelease(anchors []v1alpha1.Anchor) bool {
	return len(anchors) > 0 && anchors[0].Labels["owner"] == "helm" && anchors[0].Labels["name"] != ""
}

// RecordedRelease returns the name of the release of which an object is one of Helm's records, or "".
func RecordedRelease(m *model.Meta) string {
	rest, isRecord := strings.CutPrefix(m.Name, helmRecordPrefix)
	end := strings.LastIndex(rest, ".v")
	if !isRecord || end < 0 || !m.Is(model.Secret) {
		return ""
	}
	return rest[:end]
}

// Release is the Helm release that installs a cluster.
type Release struct {
	Cluster
	// Parts are what the cluster cannot run without, beside its anchors.
	Parts []model.Ref
}

// ReleaseOf takes a resolved spec, and returns nil if its preset knows of no release.
func ReleaseOf(spec *v1alpha1.Spec) *Release {
	if spec.Preset == nil {
		return nil
	}
	p, err := Get(spec.Preset.Name)
	if err != nil || p.release == nil {
		return nil
	}
	return new(p.release(Cluster{spec.Preset.Namespace, spec.Preset.Cluster}))
}

// HelmHook is the annotation that makes an object a hook.
const HelmHook = "helm.sh/hook"

// HookRules go by name, since Helm puts no release's annotations on a hook.
func HookRules(hooks []model.Hook) (rules []v1alpha1.Rule) {
	for _, hook := range hooks {
		rule := byName(HelmManagers, "", []string{hook.Kind + "." + hook.Group}, hook.Name)
		rule.Annotations = map[string]string{HelmHook: hook.Events}
		namespaced, clusterScoped := rule, rule
		namespaced.Namespaces, clusterScoped.Scope = []string{hook.Namespace}, v1alpha1.ScopeCluster
		rules = append(rules, namespaced, clusterScoped)
	}
	return rules
}
