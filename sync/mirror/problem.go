package mirror

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
)

// reason is that of the condition Synced and, in lower case, a metric's label.
type reason string

// Why an object has no right copy.
const (
	conflict    reason = "Conflict"
	released    reason = "Released"
	invalid     reason = "Invalid"
	immutable   reason = "Immutable"
	denied      reason = "Denied"
	unsafe      reason = "Unsafe"
	misplaced   reason = "Misplaced"
	contested   reason = "Contested"
	terminating reason = "Terminating"
	unreachable reason = "Unreachable"
)

// Why a whole kind has none.
const (
	kindUnavailable   reason = "KindUnavailable"
	sourceDenied      reason = "SourceDenied"
	sourceUnreachable reason = "SourceUnreachable"
)

type problem struct {
	reason reason
	// message goes into the condition, and never into the log or the store.
	message string
	// passing is true of what is usually over in a moment, such as a watch that lags.
	passing bool
}

func problemf(r reason, format string, args ...any) *problem {
	return &problem{reason: r, message: fmt.Sprintf(format, args...)}
}

func passing(r reason, message string) *problem { return &problem{r, message, true} }

var changedMeanwhile = passing(contested, "its copy keeps changing on the target")

func sourceFault(err error) *problem {
	switch {
	case errors.Is(err, errNotOnSource):
		return problemf(kindUnavailable, "%v", err)
	case kube.Denied(err):
		return problemf(sourceDenied, "%v", err)
	}
	return problemf(sourceUnreachable, "%v", err)
}

// problemOf explains a failed request to the target.
func problemOf(name model.Ref, err error) *problem {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return problemf(unreachable, "%v", err)
	}
	switch details := status.Status().Details; {
	case kube.Absent(err) && details.Kind == "namespaces" && details.Name == name.Namespace:
		return problemf(misplaced, "the target has no namespace %s", name.Namespace)
	case kube.Absent(err), apierrors.IsAlreadyExists(err), apierrors.IsConflict(err):
		return changedMeanwhile
	case len(faultyFields(err)) > 0:
		return problemf(invalid, "the target refuses %s", strings.Join(faultyFields(err), ", "))
	}
	p := problemf(unreachable, "%v", err)
	if kube.Denied(err) {
		p.reason = denied
	} else if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsRequestEntityTooLargeError(err) {
		p.reason = invalid
	}
	if name.GroupKind() == model.Secret { // a policy or a webhook may quote what it was shown
		p.message = fmt.Sprintf("the target answers %d %s", status.Status().Code, status.Status().Reason)
	}
	return p
}

// faultyFields returns the fields that failed validation, without the values
// that the server quotes. The refusal of an admission policy names none.
func faultyFields(err error) (fields []string) {
	var status apierrors.APIStatus
	if !apierrors.IsInvalid(err) || !errors.As(err, &status) || status.Status().Details == nil {
		return nil
	}
	for _, cause := range status.Status().Details.Causes {
		if cause.Field != "" {
			fields = append(fields, fmt.Sprintf("%s (%s)", cause.Field, causeOf(cause)))
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

func causeOf(cause metav1.StatusCause) string {
	return strings.ToLower(strings.TrimPrefix(string(cause.Type), "FieldValue"))
}

// mayBeImmutable tells whether a refused update could succeed as a create. A
// policy that only forbids updates is obeyed, and not got around.
func mayBeImmutable(err error) bool {
	refused := apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err)
	return len(faultyFields(err)) > 0 || (refused && strings.Contains(strings.ToLower(err.Error()), " immutable"))
}
