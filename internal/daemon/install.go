package daemon

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/deploy/crd"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/sync/preset"
)

// install creates what the daemon cannot run without, and returns the server's identity.
func (d *daemon) install(ctx context.Context) (homeID string, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	homeID, err = d.home.Identify(ctx, []string{d.Namespace})
	if kube.Denied(err) {
		return "", fmt.Errorf("%w; inventoryd must be allowed to get the namespace kube-system, or its own", err)
	} else if err != nil {
		return "", err
	}
	if err := d.ensureNamespace(ctx); err != nil {
		return "", err
	}
	// Whoever can create a TrackedCluster can then create a policy too.
	for _, definition := range [][]byte{crd.RemovalPolicies, crd.TrackedClusters} {
		if err := d.ensureCRD(ctx, definition); err != nil {
			return "", err
		}
	}
	return homeID, d.awaitResource(ctx)
}

// ensureNamespace labels it so that Karmada, if this is its API server, does not copy it to every member.
func (d *daemon) ensureNamespace(ctx context.Context) error {
	namespaces := d.home.Typed().CoreV1().Namespaces()
	live, err := namespaces.Get(ctx, d.Namespace, metav1.GetOptions{})
	switch {
	case kube.Absent(err):
		meta := metav1.ObjectMeta{Name: d.Namespace, Labels: map[string]string{preset.KarmadaSkipLabel: "true"}}
		_, err = namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("create the namespace %s: %w", d.Namespace, err)
		}
	case err == nil && slices.Contains(d.Discover, "karmada") && !metav1.HasLabel(live.ObjectMeta, preset.KarmadaSkipLabel):
		patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "true"}}}`, preset.KarmadaSkipLabel)
		if _, err := namespaces.Patch(ctx, d.Namespace, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			d.Log.Warn("Karmada will copy inventoryd's namespace to every member, since it could not be labelled", "label", preset.KarmadaSkipLabel, "error", err)
		}
	}
	return nil
}

// crdManager is Helm's. Helm 4 applies a chart's CRDs server-side, and would
// refuse to install over another version that a different manager holds.
const crdManager = "helm"

// ensureCRD also upgrades it, since Helm never does. Without the right to, it
// leaves the CRD to whoever installed it.
func (d *daemon) ensureCRD(ctx context.Context, definition []byte) error {
	var wanted unstructured.Unstructured
	if err := yaml.Unmarshal(definition, &wanted); err != nil {
		return err
	}
	crds := d.home.Dynamic.Resource(kube.CRDs)
	live, err := crds.Get(ctx, wanted.GetName(), metav1.GetOptions{})
	if kube.Absent(err) || (err == nil && !equality.Semantic.DeepDerivative(wanted.Object["spec"], live.Object["spec"])) {
		_, err = crds.Apply(ctx, wanted.GetName(), &wanted, metav1.ApplyOptions{FieldManager: crdManager, Force: true})
	}
	if err != nil && !apierrors.IsForbidden(err) {
		return fmt.Errorf("install the CRD %s: %w", wanted.GetName(), err)
	}
	return nil
}

// awaitResource waits for a new CRD to be served. It keeps the daemon to its
// own namespace if that is all that it may list.
func (d *daemon) awaitResource(ctx context.Context) error {
	var last error
	list := func(namespace string) error {
		_, last = d.home.Metadata.Resource(kube.TrackedClusters).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		return last
	}
	err := wait.PollUntilContextTimeout(ctx, 25*time.Millisecond, 15*time.Second, true, func(context.Context) (bool, error) {
		if len(d.Namespaces) == 0 && apierrors.IsForbidden(list(metav1.NamespaceAll)) {
			d.Namespaces = []string{d.Namespace}
		}
		if len(d.Namespaces) > 0 {
			_ = list(d.Namespace) // the others may be gone, and their Roles with them
		}
		if kube.Denied(last) {
			return false, last
		}
		return last == nil, nil
	})
	switch {
	case err == nil:
		return nil
	case apierrors.IsNotFound(last):
		return fmt.Errorf("the CRD %s is missing and inventoryd may not create it: install it first", v1alpha1.CRDName)
	}
	return fmt.Errorf("list the TrackedClusters: %w", last)
}
