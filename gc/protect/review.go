package protect

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
)

const (
	// largestReview holds two objects of the largest size that an API server takes.
	largestReview = 8 << 20
	// startWait is how long a request waits for a daemon that is starting.
	startWait = 6 * time.Second
	// letGoFor is how long the watch may take to show that an allowed DELETE has happened.
	letGoFor = 30 * time.Second
)

// Handler answers the API server.
func (w *Webhook) Handler(clusters Clusters) http.Handler {
	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost || !w.path.accepts(path.Base(r.URL.Path), time.Now()) {
			http.NotFound(out, r)
			return
		}
		var review admissionv1.AdmissionReview
		var old metav1.PartialObjectMetadata
		err := json.NewDecoder(http.MaxBytesReader(out, r.Body, largestReview)).Decode(&review)
		if err != nil || review.Request == nil || json.Unmarshal(review.Request.OldObject.Raw, &old) != nil {
			http.Error(out, "the body is not an AdmissionReview with an oldObject", http.StatusBadRequest)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), startWait)
		defer cancel()
		response := &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		if refusals := w.review(ctx, clusters, review.Request, &old); len(refusals) > 0 {
			response.Allowed, response.Result = false, &metav1.Status{
				Status: metav1.StatusFailure, Code: http.StatusForbidden, Reason: metav1.StatusReasonForbidden, Message: summary(refusals),
			}
		}
		out.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(out).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response}) // the API server then refuses by itself
	})
}

func summary(refusals []string) string {
	const most = 3
	if more := len(refusals) - most; more > 0 {
		refusals = append(refusals[:most], fmt.Sprintf("So do %d more clusters.", more))
	}
	return strings.Join(refusals, " ")
}

// review returns the words of each cluster that refuses the request.
func (w *Webhook) review(ctx context.Context, clusters Clusters, request *admissionv1.AdmissionRequest, old *metav1.PartialObjectMetadata) (refusals []string) {
	old.ManagedFields = nil
	m := observe.MetaOf(&model.Kind{GroupKind: model.GroupKind{Group: request.Kind.Group, Kind: request.Kind.Kind}}, old)
	dryRun := ptr.Deref(request.DryRun, false)
	if dryRun {
		w.hear(m.UID)
	}
	if request.Operation != admissionv1.Delete || m.Terminating {
		return nil
	}
	select {
	case <-w.loaded:
	case <-ctx.Done():
		return []string{"inventoryd is starting, and does not know yet whether it protects " + m.Ref().String() + ": try again."}
	}
	refused := map[model.Key]bool{}
	for _, c := range w.protectionsOn(request.Resource, old) {
		if refused[c.Cluster] || (m.Moving && !c.ForNamespace) {
			continue
		}
		s := snapshot(ctx, clusters, c.Cluster)
		var words string
		switch {
		case s != nil && s.Marks == model.DeletingAnchors:
		case s == nil && !c.ForNamespace && c.Name != "" && !dryRun && !m.MarkedForRemoval:
			// Its target is slow to answer. That must not lose the request.
			clusters.DeleteRefused(c.Cluster, m, request.UserInfo.Username)
			words = fmt.Sprintf("inventoryd protects %s, an anchor of the cluster %s. Its removal is now scheduled for the end of the grace period, "+
				"which starts once inventoryd has taken the cluster up: see status.removeAt. %s", m.Ref(), c.Cluster, howToCancel(c.Cluster))
		case s == nil || s.AnchorErr != nil || clusters.Err() != nil:
			words = fmt.Sprintf("inventoryd protects %s for the cluster %s, whose state it cannot read just now. Nothing was scheduled: try again.", m.Ref(), c.Cluster)
		case c.ForNamespace:
			words = refuseNamespace(s, m)
		case c.Name == "" && w.spare(s, m, dryRun):
		default:
			words = refuseAnchor(s, m, dryRun)
			if !dryRun {
				clusters.DeleteRefused(c.Cluster, m, request.UserInfo.Username)
			}
		}
		if words != "" {
			refusals, refused[c.Cluster] = append(refusals, words), true
		}
	}
	return refusals
}

// protectionsOn puts the protections on an anchor first: it may be the namespace of another.
func (w *Webhook) protectionsOn(resource metav1.GroupVersionResource, old *metav1.PartialObjectMetadata) []protection {
	at := place{Group: resource.Group, Resource: resource.Resource, Namespace: old.Namespace}
	named := at
	named.Name = old.Name
	w.mu.Lock()
	byName, byLabels := w.index[named], w.index[at]
	w.mu.Unlock()
	var anchors, namespaces []protection
	for _, c := range slices.Concat(byName, byLabels) {
		if c.ForNamespace {
			namespaces = append(namespaces, c)
		} else if labels.SelectorFromValidatedSet(c.Labels).Matches(labels.Set(old.Labels)) {
			anchors = append(anchors, c)
		}
	}
	return append(anchors, namespaces...)
}

// snapshot waits for a cluster that has not been taken up since the start. It returns nil if ctx ends first.
func snapshot(ctx context.Context, clusters Clusters, key model.Key) *lifecycle.Snapshot {
	for {
		if s := clusters.Snapshot(key); s != nil || !pace.Sleep(ctx, 5*time.Millisecond) {
			return s
		}
	}
}

// protected returns the anchors that are alive and not on the move.
func protected(s *lifecycle.Snapshot) []*model.Meta {
	return slices.DeleteFunc(s.Live(), func(m *model.Meta) bool { return m.Moving })
}

// spare lets one of the objects that labels choose go while another stays, as
// when Helm prunes a revision. Those already let go do not count, so no burst
// of DELETEs can take them all.
func (w *Webhook) spare(s *lifecycle.Snapshot, m *model.Meta, dryRun bool) bool {
	var members []*model.Meta
	live := protected(s)
	for _, anchor := range s.Anchors {
		if anchor.Name == "" {
			members = append(members, anchor.Among(live)...)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.letGo, func(_ string, at time.Time) bool { return time.Since(at) > letGoFor })
	spare := slices.ContainsFunc(members, func(o *model.Meta) bool { return o.UID != m.UID && w.letGo[o.UID].IsZero() })
	if spare && !dryRun {
		w.letGo[m.UID] = time.Now()
	}
	return spare
}

func refuseAnchor(s *lifecycle.Snapshot, m *model.Meta, dryRun bool) string {
	when := schedule(s)
	if when == "" {
		verb := "is now"
		if dryRun {
			verb = "would be"
		}
		grace := s.Spec.GracePeriod()
		when = fmt.Sprintf("Its removal %s scheduled for %s (in %s), when inventoryd deletes the anchor and all that was created for the cluster.",
			verb, time.Now().Add(grace).UTC().Format(time.RFC3339), grace)
	}
	return fmt.Sprintf("inventoryd protects %s, an anchor of the cluster %s. %s %s", m.Ref(), s.Key, when, howToCancel(s.Key))
}

func refuseNamespace(s *lifecycle.Snapshot, namespace *model.Meta) string {
	live := slices.DeleteFunc(protected(s), func(m *model.Meta) bool { return m.Namespace != namespace.Name })
	if len(live) == 0 {
		return ""
	}
	anchor := slices.MinFunc(live, func(a, b *model.Meta) int { return a.Ref().Compare(b.Ref()) })
	words := fmt.Sprintf("inventoryd protects %s, because it holds %s, an anchor of the cluster %s. ", namespace.Ref(), anchor.Ref(), s.Key)
	if when := schedule(s); when != "" {
		return words + when + " " + howToCancel(s.Key)
	}
	return words + "Nothing was scheduled. To remove the cluster, delete the anchor, and the namespace once that is gone."
}

// schedule describes a removal that is already under way.
func schedule(s *lifecycle.Snapshot) string {
	switch {
	case s.Phase == model.Scheduled:
		return "Its removal is scheduled for " + s.RemoveAt.Time().Format(time.RFC3339) + "."
	case s.Phase.Removing():
		return "Its removal is due, and is " + string(s.Phase) + ": " + s.Message + "."
	}
	return ""
}

func howToCancel(key model.Key) string {
	return fmt.Sprintf("To cancel, remove the anchor's label %s, or run `inventoryd cancel -n %s %s`.", v1alpha1.MarkedForRemovalLabel, key.Namespace, key.Name)
}
