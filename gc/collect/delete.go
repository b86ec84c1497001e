package collect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// Answer is how a DELETE ended.
type Answer string

// The answers.
const (
	// Accepted means that the object is gone or terminating.
	Accepted Answer = "accepted"
	// Missing means that it had gone already.
	Missing Answer = "missing"
	// Conflict means that it has changed since it was judged, or has been replaced.
	Conflict Answer = "conflict"
	// Refused means that authorization or admission said no.
	Refused Answer = "refused"
	// Failed leaves open whether the server acted.
	Failed Answer = "failed"
)

// Answers lists them all.
var Answers = []Answer{Accepted, Missing, Conflict, Refused, Failed}

// retries bounds how often one DELETE is sent again after a Retry-After.
const retries = 30

// DeleteOwn deletes one version of one object, and no other that has its name.
// It judges nothing, and is only for inventoryd's own objects.
func DeleteOwn(ctx context.Context, conn *kube.Conn, m *model.Meta) (Answer, error) {
	return send(ctx, conn, m, false, false)
}

// DryRun asks how a DELETE would end. Admission is consulted, and nothing is deleted.
func DryRun(ctx context.Context, conn *kube.Conn, m *model.Meta) (Answer, error) {
	return send(ctx, conn, m, false, true)
}

func send(ctx context.Context, conn *kube.Conn, m *model.Meta, orphan, dryRun bool) (Answer, error) {
	if m.UID == "" || m.ResourceVersion == "" {
		return Refused, fmt.Errorf("delete %s: its UID or version is not known", m.Ref())
	}
	options := metav1.DeleteOptions{
		TypeMeta:      metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"},
		Preconditions: &metav1.Preconditions{UID: new(types.UID(m.UID)), ResourceVersion: &m.ResourceVersion},
		// Left out, the policy is each kind's own: a Job would orphan its pods.
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	if orphan {
		options.PropagationPolicy = new(metav1.DeletePropagationOrphan)
	}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	body, err := json.Marshal(&options)
	if err != nil {
		return Failed, err
	}
	ctx, cancel := context.WithTimeout(ctx, 4*kube.Timeout)
	defer cancel()
	err = kube.Collection(conn.REST.Delete(), m.Kind, m.Namespace).Name(m.Name).
		SetHeader("Content-Type", "application/json").Body(body).MaxRetries(retries).Do(ctx).Error()
	if answer := answerTo(err); answer != Accepted && answer != Missing {
		return answer, fmt.Errorf("delete %s: %w", m.Ref(), err)
	}
	return answerTo(err), nil
}

func answerTo(err error) Answer {
	switch {
	case err == nil:
		return Accepted
	case kube.Absent(err):
		return Missing
	case apierrors.IsConflict(err):
		return Conflict
	case !errors.As(err, new(apierrors.APIStatus)), apierrors.IsNotFound(err), apierrors.IsTooManyRequests(err),
		apierrors.IsTimeout(err), apierrors.IsServerTimeout(err), apierrors.IsServiceUnavailable(err), apierrors.IsUnexpectedServerError(err):
		return Failed
	}
	return Refused
}

// Patch merges fields into the metadata of one version of one object.
func Patch(ctx context.Context, conn *kube.Conn, m *model.Meta, fields map[string]any) error {
	fields["uid"], fields["resourceVersion"] = m.UID, m.ResourceVersion
	return patch(ctx, conn, m, types.MergePatchType, map[string]any{"metadata": fields})
}

// removeOwners takes some ownerReferences off an object. It is no error if the object has gone.
func removeOwners(ctx context.Context, conn *kube.Conn, m *model.Meta, owners []string) error {
	operations := []map[string]any{{"op": "test", "path": "/metadata/uid", "value": m.UID}}
	for i, owner := range slices.Backward(m.Owners) {
		if path := fmt.Sprint("/metadata/ownerReferences/", i); slices.Contains(owners, owner.UID) {
			operations = append(operations, map[string]any{"op": "test", "path": path + "/uid", "value": owner.UID}, map[string]any{"op": "remove", "path": path})
		}
	}
	if err := patch(ctx, conn, m, types.JSONPatchType, operations); !kube.Absent(err) {
		return err
	}
	return nil
}

func patch(ctx context.Context, conn *kube.Conn, m *model.Meta, kind types.PatchType, document any) error {
	body, err := json.Marshal(document)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 3*kube.Timeout)
	defer cancel()
	if _, err := conn.Metadata.Resource(kube.GVR(m.Kind)).Namespace(m.Namespace).Patch(ctx, m.Name, kind, body, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("patch %s: %w", m.Ref(), err)
	}
	return nil
}
