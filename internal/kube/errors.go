package kube

import (
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/model"
)

// Absent tells whether an error says that the named object does not exist. A
// 404 for a path that is not served, or from a proxy, says nothing of the kind.
func Absent(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) || !apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, metav1.CauseTypeUnexpectedServerResponse) {
		return false
	}
	details := status.Status().Details
	return details != nil && details.Name != ""
}

// Denied tells whether the identity was refused.
func Denied(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// ReasonFor says why an object stays that could not be read.
func ReasonFor(err error) model.Reason {
	if Denied(err) {
		return model.ReasonDenied
	}
	return model.ReasonUnreachable
}
