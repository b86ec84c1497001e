package protect

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"inventoryd.dev/inventoryd/gc/collect"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/pace"
	"inventoryd.dev/inventoryd/model"
)

// registrationLag is how long a new protection may take to reach the API server's admission chain.
const registrationLag = 3 * time.Second

// probe is a dry run that is under way.
type probe struct {
	uid   string
	heard atomic.Bool
}

// hear notes that the API server has called about a dry run.
func (w *Webhook) hear(uid string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for p := range w.probes {
		if p.uid == uid {
			p.heard.Store(true)
		}
	}
}

// prove returns nil once the API server has called about an anchor. If patient,
// it gives the registration time, so that Ready does not flicker at a start.
func (w *Webhook) prove(ctx context.Context, s *lifecycle.Snapshot, anchor witness, patient bool) error {
	deadline := time.Now().Add(registrationLag)
	for pause := 20 * time.Millisecond; ; pause *= 2 {
		members := anchor.Among(protected(s))
		if len(members) == 0 {
			return fmt.Errorf("an anchor of the kind %s went while it was being checked", anchor.Kind.GroupKind)
		}
		err := w.try(ctx, s.Identity, members[0], anchor.foreign)
		_, fault := w.health()
		// A conflict says only that the anchor has changed.
		worthRetrying := apierrors.IsConflict(err) || (patient && fault == nil)
		if err == nil || !worthRetrying || time.Now().After(deadline) || !pace.Sleep(ctx, min(pause, 250*time.Millisecond)) {
			return err
		}
	}
}

func (w *Webhook) try(ctx context.Context, identity *kube.Conn, m *model.Meta, foreign bool) (err error) {
	p := &probe{uid: m.UID}
	w.mu.Lock()
	w.probes[p] = struct{}{}
	w.mu.Unlock()
	defer func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.probes, p)
	}()

	ctx, cancel := context.WithTimeout(ctx, kube.Timeout/2)
	defer cancel()
	if foreign {
		_, err = identity.Metadata.Resource(kube.GVR(m.Kind)).Namespace(m.Namespace).Patch(ctx, m.Name, types.MergePatchType, []byte("{}"),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}, FieldManager: probeManager})
	} else {
		_, err = collect.DryRun(ctx, identity, m)
	}
	switch {
	case p.heard.Load():
		if w.path.renew(true, time.Now()) {
			w.changed.Raise()
		}
		return nil
	case err != nil:
		w.path.noteFailure(err)
		return fmt.Errorf("a dry run did not reach the webhook: %w", err)
	}
	return fmt.Errorf("the API server did not call the webhook in a dry run on %s", m.Ref())
}
