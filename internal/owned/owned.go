// Package owned keeps the objects that inventoryd creates for itself: the webhook's
// registration, the guard's policies and the copies of credentials. It touches no
// object that lacks inventoryd's label.
package owned

import (
	"context"
	"encoding/json"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

// The kinds.
var (
	Registration = kind(model.ValidatingWebhooks.Kind, "validatingwebhookconfigurations")
	Policy       = kind("ValidatingAdmissionPolicy", "validatingadmissionpolicies")
	Binding      = kind("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings")
	Secret       = &model.Kind{GroupKind: model.Secret, Version: "v1", Resource: "secrets", Namespaced: true, Builtin: true}
)

func kind(name, resource string) *model.Kind {
	return &model.Kind{GroupKind: model.GroupKind{Group: admissionv1.GroupName, Kind: name}, Version: "v1", Resource: resource, Builtin: true}
}

// InstallationLabel holds the namespace of the inventoryd that made an object.
const InstallationLabel = "inventoryd.dev/installation"

// Labels returns those of every object of the installation in a namespace.
func Labels(namespace string) labels.Set {
	return labels.Set{v1alpha1.NameLabel: v1alpha1.AppName, InstallationLabel: namespace}
}

// Object is a typed Kubernetes object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Client is the part of a typed client that Ensure needs.
type Client[T Object] interface {
	Get(context.Context, string, metav1.GetOptions) (T, error)
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
}

// Ensure has fill complete the live object or, if there is none, a copy of
// blank, which brings the name and the labels. It writes only what that changes,
// so fill has to spell out the server's defaults.
func Ensure[T Object](ctx context.Context, client Client[T], blank T, fill func(T)) (created bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 3*kube.Timeout)
	defer cancel()
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		live, err := client.Get(ctx, blank.GetName(), metav1.GetOptions{})
		created = kube.Absent(err)
		if created {
			fresh := blank.DeepCopyObject().(T)
			fill(fresh)
			_, err = client.Create(ctx, fresh, metav1.CreateOptions{})
			return err
		} else if err != nil {
			return err
		}
		before := live.DeepCopyObject()
		live.SetLabels(labels.Merge(live.GetLabels(), blank.GetLabels()))
		fill(live)
		if !equality.Semantic.DeepEqual(before, live) {
			_, err = client.Update(ctx, live, metav1.UpdateOptions{})
		}
		return err
	})
	return created && err == nil, err
}

// Delete deletes one of inventoryd's objects. It is no error if the object, or its whole API, is not there.
func Delete(ctx context.Context, conn *kube.Conn, kind *model.Kind, name string) error {
	return DeleteIn(ctx, conn, kind, "", name)
}

// DeleteIn is Delete for a kind that may be namespaced.
func DeleteIn(ctx context.Context, conn *kube.Conn, kind *model.Kind, namespace, name string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		m, err := observe.Get(ctx, conn, kind, namespace, name)
		switch {
		case apierrors.IsNotFound(err):
			return nil
		case err != nil:
			return err
		case !m.Has(model.Label(v1alpha1.NameLabel, v1alpha1.AppName)):
			return fmt.Errorf("%s lacks the label %s=%s, so it is not inventoryd's to delete", m.Ref(), v1alpha1.NameLabel, v1alpha1.AppName)
		}
		_, err = collect.DeleteOwn(ctx, conn, m)
		return err
	})
}

// Literal writes a string, or a list of them, on one line. JSON's escapes are
// CEL's too, so whatever a string holds stays text in an expression.
func Literal(value any) string {
	text, _ := json.Marshal(value) // plain data cannot fail to marshal
	return string(text)
}

// Rule selects requests for one resource, in any of its versions.
func Rule(group, resource string, operations ...admissionv1.OperationType) admissionv1.RuleWithOperations {
	return admissionv1.RuleWithOperations{Operations: operations, Rule: admissionv1.Rule{
		APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{resource}, Scope: new(admissionv1.AllScopes),
	}}
}
