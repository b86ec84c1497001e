package observe

import (
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"inventoryd.dev/inventoryd/model"
)

// Use is what an object names in its body.
type Use struct {
	// Needs are the objects, without UIDs, that it does not work without.
	Needs []model.Ref
	// Subjects are those of a binding.
	Subjects []rbacv1.Subject
}

// Users maps each kind that needs others by name to the kinds that it may need.
var Users = func() map[model.GroupKind][]model.GroupKind {
	users := map[model.GroupKind][]model.GroupKind{
		model.PersistentVolumeClaim: {model.StorageClass, model.PersistentVolume},
		model.RoleBinding:           {model.Role, model.ClusterRole},
		model.ClusterRoleBinding:    {model.ClusterRole},
		model.Ingress:               {model.IngressClass, model.Secret},
		model.MutatingWebhooks:      {model.Service},
		model.ValidatingWebhooks:    {model.Service},
	}
	for _, kind := range model.Workloads {
		users[kind] = []model.GroupKind{
			model.PriorityClass, model.RuntimeClass, model.StorageClass,
			model.ServiceAccount, model.ConfigMap, model.Secret, model.PersistentVolumeClaim,
		}
	}
	return users
}()

type needs struct {
	Use
	namespace string
}

func (n *needs) add(kind model.GroupKind, namespace, name string) {
	if ref := kind.Named(namespace, name); name != "" && !slices.Contains(n.Needs, ref) {
		n.Needs = append(n.Needs, ref)
	}
}

func (n *needs) local(kind model.GroupKind, name string)  { n.add(kind, n.namespace, name) }
func (n *needs) global(kind model.GroupKind, name string) { n.add(kind, "", name) }

func useOf(object runtime.Object) Use {
	n := &needs{namespace: object.(metav1.Object).GetNamespace()}
	switch o := object.(type) {
	case *corev1.Pod:
		n.pod(&o.Spec)
	case *corev1.ReplicationController:
		n.pod(new(ptr.Deref(o.Spec.Template, corev1.PodTemplateSpec{}).Spec))
	case *appsv1.DaemonSet:
		n.pod(&o.Spec.Template.Spec)
	case *appsv1.Deployment:
		n.pod(&o.Spec.Template.Spec)
	case *appsv1.ReplicaSet:
		n.pod(&o.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		n.pod(&o.Spec.Template.Spec)
		for _, claim := range o.Spec.VolumeClaimTemplates {
			n.claim(&claim.Spec)
		}
	case *batchv1.Job:
		n.pod(&o.Spec.Template.Spec)
	case *batchv1.CronJob:
		n.pod(&o.Spec.JobTemplate.Spec.Template.Spec)
	case *corev1.PersistentVolumeClaim:
		n.claim(&o.Spec)
	case *rbacv1.RoleBinding:
		n.binding(o.RoleRef, o.Subjects)
	case *rbacv1.ClusterRoleBinding:
		n.binding(o.RoleRef, o.Subjects)
	case *networkingv1.Ingress:
		n.global(model.IngressClass, ptr.Deref(o.Spec.IngressClassName, ""))
		for _, tls := range o.Spec.TLS {
			n.local(model.Secret, tls.SecretName)
		}
	case *admissionv1.MutatingWebhookConfiguration:
		for _, webhook := range o.Webhooks {
			n.webhook(webhook.ClientConfig)
		}
	case *admissionv1.ValidatingWebhookConfiguration:
		for _, webhook := range o.Webhooks {
			n.webhook(webhook.ClientConfig)
		}
	}
	return n.Use
}

func (n *needs) pod(spec *corev1.PodSpec) {
	n.global(model.PriorityClass, spec.PriorityClassName)
	n.global(model.RuntimeClass, ptr.Deref(spec.RuntimeClassName, ""))
	n.local(model.ServiceAccount, spec.ServiceAccountName)
	for _, secret := range spec.ImagePullSecrets {
		n.local(model.Secret, secret.Name)
	}
	for i := range spec.Volumes {
		n.volume(&spec.Volumes[i].VolumeSource)
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, from := range c.EnvFrom {
			n.local(model.ConfigMap, value(from.ConfigMapRef).Name)
			n.local(model.Secret, value(from.SecretRef).Name)
		}
		for _, env := range c.Env {
			n.local(model.ConfigMap, value(value(env.ValueFrom).ConfigMapKeyRef).Name)
			n.local(model.Secret, value(value(env.ValueFrom).SecretKeyRef).Name)
		}
	}
}

func (n *needs) volume(v *corev1.VolumeSource) {
	n.local(model.ConfigMap, value(v.ConfigMap).Name)
	n.local(model.Secret, value(v.Secret).SecretName)
	n.local(model.PersistentVolumeClaim, value(v.PersistentVolumeClaim).ClaimName)
	n.claim(new(value(value(v.Ephemeral).VolumeClaimTemplate).Spec))
	for _, source := range value(v.Projected).Sources {
		n.local(model.ConfigMap, value(source.ConfigMap).Name)
		n.local(model.Secret, value(source.Secret).Name)
	}
}

func (n *needs) claim(spec *corev1.PersistentVolumeClaimSpec) {
	n.global(model.StorageClass, value(spec.StorageClassName))
	n.global(model.PersistentVolume, spec.VolumeName)
}

func (n *needs) binding(role rbacv1.RoleRef, subjects []rbacv1.Subject) {
	if n.Subjects = subjects; role.Kind == model.Role.Kind {
		n.local(model.Role, role.Name)
	} else {
		n.global(model.ClusterRole, role.Name)
	}
}

func (n *needs) webhook(c admissionv1.WebhookClientConfig) {
	n.add(model.Service, value(c.Service).Namespace, value(c.Service).Name)
}

// value returns what p points to, or the zero value.
func value[T any](p *T) (v T) { return ptr.Deref(p, v) }
