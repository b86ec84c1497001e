package graph

import (
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/model"
)

// Reference is a field of a built-in kind that names another object.
type Reference struct {
	// Path leads to the name, through every item of a list.
	Path string
	// To is the kind that is named. It is zero if the fields "kind", and
	// "apiGroup" or "apiVersion", beside the name say so.
	To model.GroupKind
	// Optional is true if the object works without what it names.
	Optional bool
}

// The kinds that only references lead to or from.
var (
	attributesClass  = model.GroupKind{Group: "storage.k8s.io", Kind: "VolumeAttributesClass"}
	csiDriver        = model.GroupKind{Group: "storage.k8s.io", Kind: "CSIDriver"}
	volumeAttachment = model.GroupKind{Group: "storage.k8s.io", Kind: "VolumeAttachment"}
	trustBundle      = model.GroupKind{Group: "certificates.k8s.io", Kind: "ClusterTrustBundle"}
	deviceClass      = model.GroupKind{Group: "resource.k8s.io", Kind: "DeviceClass"}
	resourceClaim    = model.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaim"}
	claimTemplate    = model.GroupKind{Group: "resource.k8s.io", Kind: "ResourceClaimTemplate"}
	flowSchema       = model.GroupKind{Group: "flowcontrol.apiserver.k8s.io", Kind: "FlowSchema"}
	priorityLevel    = model.GroupKind{Group: "flowcontrol.apiserver.k8s.io", Kind: "PriorityLevelConfiguration"}
	autoscaler       = model.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	podGroup         = model.GroupKind{Group: "scheduling.k8s.io", Kind: "PodGroup"}
	credentialSpec   = model.GroupKind{Group: "windows.k8s.io", Kind: "GMSACredentialSpec"}

	validatingPolicy = model.GroupKind{Group: model.ValidatingWebhooks.Group, Kind: "ValidatingAdmissionPolicy"}
	mutatingPolicy   = model.GroupKind{Group: model.ValidatingWebhooks.Group, Kind: "MutatingAdmissionPolicy"}
	policyBindings   = []model.GroupKind{
		{Group: validatingPolicy.Group, Kind: "ValidatingAdmissionPolicyBinding"}, {Group: mutatingPolicy.Group, Kind: "MutatingAdmissionPolicyBinding"},
	}

	// callers have the API server call a Service.
	callers = []model.GroupKind{model.MutatingWebhooks, model.ValidatingWebhooks, model.CRD, model.APIService}
)

// PodSpecs holds the path of the pod spec in each kind that has one.
var PodSpecs = map[model.GroupKind]string{
	model.Pod:                           "spec",
	{Kind: "PodTemplate"}:               "template.spec",
	{Kind: "ReplicationController"}:     "spec.template.spec",
	model.StatefulSet:                   "spec.template.spec",
	{Group: "apps", Kind: "DaemonSet"}:  "spec.template.spec",
	{Group: "apps", Kind: "Deployment"}: "spec.template.spec",
	{Group: "apps", Kind: "ReplicaSet"}: "spec.template.spec",
	{Group: "batch", Kind: "Job"}:       "spec.template.spec",
	{Group: "batch", Kind: "CronJob"}:   "spec.jobTemplate.spec.template.spec",
}

var anyKind model.GroupKind

var (
	claimSpec = slices.Concat(
		to(model.StorageClass, "storageClassName"), to(attributesClass, "volumeAttributesClassName"),
		to(model.PersistentVolume, "volumeName"), to(anyKind, "dataSource.name", "dataSourceRef.name"))

	// driverSource is what a pod's volume and a PersistentVolume have in common.
	driverSource = slices.Concat(
		to(model.Secret, "azureFile.secretName", "cephfs.secretRef.name", "cinder.secretRef.name", "flexVolume.secretRef.name",
			"iscsi.secretRef.name", "rbd.secretRef.name", "scaleIO.secretRef.name", "storageos.secretRef.name", "csi.nodePublishSecretRef.name"),
		to(model.Endpoints, "glusterfs.endpoints"), to(csiDriver, "csi.driver"))

	volumeSpec = slices.Concat(driverSource,
		to(model.Secret, "csi.controllerPublishSecretRef.name", "csi.controllerExpandSecretRef.name", "csi.nodeStageSecretRef.name", "csi.nodeExpandSecretRef.name"),
		optional(to(model.StorageClass, "storageClassName")), optional(to(attributesClass, "volumeAttributesClassName")))

	container = slices.Concat(
		to(credentialSpec, "securityContext.windowsOptions.gmsaCredentialSpecName"),
		to(model.Secret, "env.valueFrom.secretKeyRef.name", "envFrom.secretRef.name"),
		to(model.ConfigMap, "env.valueFrom.configMapKeyRef.name", "envFrom.configMapRef.name"))

	deviceClaims = slices.Concat(to(resourceClaim, "resourceClaims.resourceClaimName"), to(claimTemplate, "resourceClaims.resourceClaimTemplateName"))
	podGroupSpec = slices.Concat(deviceClaims, to(model.PriorityClass, "priorityClassName"))

	podSpec = slices.Concat(
		to(model.ServiceAccount, "serviceAccountName", "serviceAccount"),
		to(model.Secret, "imagePullSecrets.name", "volumes.secret.secretName", "volumes.projected.sources.secret.name"),
		to(model.ConfigMap, "volumes.configMap.name", "volumes.projected.sources.configMap.name"),
		to(model.PersistentVolumeClaim, "volumes.persistentVolumeClaim.claimName"),
		to(trustBundle, "volumes.projected.sources.clusterTrustBundle.name"),
		to(model.PriorityClass, "priorityClassName"), to(model.RuntimeClass, "runtimeClassName"),
		deviceClaims, to(podGroup, "schedulingGroup.podGroupName"), to(credentialSpec, "securityContext.windowsOptions.gmsaCredentialSpecName"),
		below("volumes", driverSource), below("volumes.ephemeral.volumeClaimTemplate.spec", claimSpec),
		below("containers", container), below("initContainers", container), below("ephemeralContainers", container))

	deviceRequests = to(deviceClass,
		"devices.requests.deviceClassName", "devices.requests.exactly.deviceClassName", "devices.requests.firstAvailable.deviceClassName")

	backend = slices.Concat(to(model.Service, "service.name"), to(anyKind, "resource.name"))
)

// References lists them by the kind that has them. A binding's subjects and a
// volume's claimRef are not among them, since neither object needs those.
var References = withPodSpecs(map[model.GroupKind][]Reference{
	model.StatefulSet:           slices.Concat(below("spec.volumeClaimTemplates.spec", claimSpec), to(model.Service, "spec.serviceName")),
	model.PersistentVolumeClaim: below("spec", claimSpec),
	model.PersistentVolume:      below("spec", volumeSpec),
	model.StorageClass:          to(csiDriver, "provisioner"),
	attributesClass:             to(csiDriver, "driverName"),
	volumeAttachment: slices.Concat(to(csiDriver, "spec.attacher"),
		to(model.PersistentVolume, "spec.source.persistentVolumeName"), below("spec.source.inlineVolumeSpec", volumeSpec)),
	model.ServiceAccount: to(model.Secret, "imagePullSecrets.name", "secrets.name"),
	// A RoleBinding's role is in its own namespace or in none.
	model.RoleBinding:        to(anyKind, "roleRef.name"),
	model.ClusterRoleBinding: to(model.ClusterRole, "roleRef.name"),
	model.Ingress: slices.Concat(to(model.IngressClass, "spec.ingressClassName"), to(model.Secret, "spec.tls.secretName"),
		below("spec.defaultBackend", backend), below("spec.rules.http.paths.backend", backend)),
	model.IngressClass:       to(anyKind, "spec.parameters.name"),
	autoscaler:               slices.Concat(to(anyKind, "spec.scaleTargetRef.name"), optional(to(anyKind, "spec.metrics.object.describedObject.name"))),
	model.MutatingWebhooks:   to(model.Service, "webhooks.clientConfig.service.name"),
	model.ValidatingWebhooks: to(model.Service, "webhooks.clientConfig.service.name"),
	model.CRD:                to(model.Service, "spec.conversion.webhook.clientConfig.service.name"),
	model.APIService:         to(model.Service, "spec.service.name"),
	policyBindings[0]:        to(validatingPolicy, "spec.policyName"),
	policyBindings[1]:        to(mutatingPolicy, "spec.policyName"),
	flowSchema:               to(priorityLevel, "spec.priorityLevelConfiguration.name"),
	resourceClaim:            below("spec", deviceRequests),
	claimTemplate:            below("spec.spec", deviceRequests),

	{Group: "batch", Kind: "Job"}:     below("spec.scheduling", deviceClaims),
	{Group: "batch", Kind: "CronJob"}: below("spec.jobTemplate.spec.scheduling", deviceClaims),
	podGroup:                          below("spec", podGroupSpec),
	{Group: podGroup.Group, Kind: "CompositePodGroup"}: to(model.PriorityClass, "spec.priorityClassName"),
	{Group: podGroup.Group, Kind: "Workload"}: slices.Concat(below("spec.podGroupTemplates", podGroupSpec),
		below("spec.compositePodGroupTemplates.podGroupTemplates", podGroupSpec), to(model.PriorityClass, "spec.compositePodGroupTemplates.priorityClassName")),
})

// clusterScoped are the kinds that references lead to, and that have no namespace.
var clusterScoped = []model.GroupKind{
	model.PriorityClass, model.RuntimeClass, model.StorageClass, model.IngressClass, model.PersistentVolume, model.ClusterRole,
	attributesClass, csiDriver, trustBundle, deviceClass, credentialSpec, priorityLevel, validatingPolicy, mutatingPolicy,
}

func to(kind model.GroupKind, paths ...string) (references []Reference) {
	for _, path := range paths {
		references = append(references, Reference{Path: path, To: kind})
	}
	return references
}

func below(parent string, references []Reference) []Reference {
	references = slices.Clone(references)
	for i := range references {
		references[i].Path = parent + "." + references[i].Path
	}
	return references
}

func optional(references []Reference) []Reference {
	for i := range references {
		references[i].Optional = true
	}
	return references
}

func withPodSpecs(references map[model.GroupKind][]Reference) map[model.GroupKind][]Reference {
	for kind, path := range PodSpecs {
		references[kind] = append(references[kind], below(path, podSpec)...)
	}
	return references
}

// Visit calls fn for each field at a dotted path, which leads through every item of a list.
func Visit(value any, path string, fn func(parent map[string]any, key string)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			Visit(item, path, fn)
		}
	case map[string]any:
		key, rest, deeper := strings.Cut(path, ".")
		if inner, found := value[key]; deeper {
			Visit(inner, rest, fn)
		} else if found {
			fn(value, key)
		}
	}
}
