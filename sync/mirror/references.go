package mirror

import (
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"

	"inventoryd.dev/inventoryd/model"
)

// references says where an object names others.
type references struct {
	// neighbours are in its own namespace.
	neighbours []string
	// classes are cluster-scoped.
	classes map[string]*model.Kind
}

var (
	priorityClass = &model.Kind{GroupKind: model.PriorityClass, Version: "v1", Resource: "priorityclasses"}
	runtimeClass  = &model.Kind{GroupKind: model.RuntimeClass, Version: "v1", Resource: "runtimeclasses"}
	storageClass  = &model.Kind{GroupKind: model.StorageClass, Version: "v1", Resource: "storageclasses"}
	ingressClass  = &model.Kind{GroupKind: model.IngressClass, Version: "v1", Resource: "ingressclasses"}
)

var podReferences = references{
	neighbours: slices.Concat(
		[]string{"imagePullSecrets.name", "resourceClaims.resourceClaimName", "resourceClaims.resourceClaimTemplateName"},
		below("volumes", "secret.secretName", "configMap.name", "persistentVolumeClaim.claimName", "projected.sources.secret.name",
			"projected.sources.configMap.name", "csi.nodePublishSecretRef.name", "azureFile.secretName", "cephfs.secretRef.name",
			"flexVolume.secretRef.name", "iscsi.secretRef.name", "rbd.secretRef.name"),
		below("volumes.ephemeral.volumeClaimTemplate", claimReferences...),
		below("containers", containerReferences...), below("initContainers", containerReferences...)),
	classes: map[string]*model.Kind{
		"priorityClassName": priorityClass, "runtimeClassName": runtimeClass, "volumes.ephemeral.volumeClaimTemplate.spec.storageClassName": storageClass,
	},
}

var (
	containerReferences = []string{"env.valueFrom.secretKeyRef.name", "env.valueFrom.configMapKeyRef.name", "envFrom.secretRef.name", "envFrom.configMapRef.name"}
	claimReferences     = []string{"spec.dataSource.name", "spec.dataSourceRef.name"}
)

var kindReferences = map[model.GroupKind]references{
	model.ServiceAccount:        {neighbours: []string{"imagePullSecrets.name"}},
	model.PersistentVolume:      {classes: map[string]*model.Kind{"spec.storageClassName": storageClass}},
	model.PersistentVolumeClaim: {claimReferences, map[string]*model.Kind{"spec.storageClassName": storageClass}},
	model.StatefulSet: {
		append(below("spec.volumeClaimTemplates", claimReferences...), "spec.serviceName"),
		map[string]*model.Kind{"spec.volumeClaimTemplates.spec.storageClassName": storageClass},
	},
	model.Ingress: {
		[]string{"spec.defaultBackend.service.name", "spec.rules.http.paths.backend.service.name", "spec.tls.secretName"},
		map[string]*model.Kind{"spec.ingressClassName": ingressClass},
	},
	{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}: {neighbours: []string{"spec.scaleTargetRef.name"}},
}

func below(parent string, paths ...string) (joined []string) {
	for _, path := range paths {
		joined = append(joined, parent+"."+path)
	}
	return joined
}

// redirect points the names in a translated copy at other copies. A neighbour's
// is translated even if its kind is not synced: left as it is, it would name one
// of the target's own Secrets or accounts. A class that is not synced is the target's.
func (l *layout) redirect(kind model.GroupKind, namespace string, o *object) {
	rename := func(namespace, except string) func(map[string]any, string) {
		return func(parent map[string]any, key string) {
			if name, _ := parent[key].(string); name != "" && name != except {
				parent[key] = translated(l.cluster, namespace, name)
			}
		}
	}
	follow := func(fields map[string]any, refs references) {
		for _, path := range refs.neighbours {
			visit(fields, path, rename(namespace, rootCA))
		}
		for path, class := range refs.classes {
			if l.copies(class) {
				visit(fields, path, rename("", ""))
			}
		}
	}
	follow(o.Object, kindReferences[kind])
	for _, spec := range podSpecs(kind, o) {
		follow(spec, podReferences)
		visit(spec, "serviceAccountName", rename(namespace, defaultAccount))
		visit(spec, "serviceAccount", rename(namespace, defaultAccount))
	}
	if kind == endpointSlice {
		visit(o.Object, "metadata.labels", func(metadata map[string]any, key string) {
			values, _ := metadata[key].(map[string]any)
			rename(namespace, "")(values, discoveryv1.LabelServiceName)
		})
	}
}
