package preset

import (
	"strings"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

const (
	helmRelease          = "meta.helm.sh/release-name"
	helmReleaseNamespace = "meta.helm.sh/release-namespace"
	helmRecords          = "owner=helm"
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
				Managers:    []string{"helm", "helm-controller"},
			}},
		}
	},
	identify: func(o Object) (string, bool) {
		name := o.Labels["name"]
		return name, helmRecordLives(o) && strings.HasPrefix(o.Name, "sh.helm.release.v1."+name+".v")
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
