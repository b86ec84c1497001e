package systems

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

// write is a line of a recording. testdata/recordings/README.md describes the fields.
type write struct {
	Step                         string
	Verb, User, Manager, Creates string
	Object, Patch                json.RawMessage
	Later, Refused               bool
}

// birth is an object that a recording creates, and its true creator.
type birth struct {
	*object
	manager string
	at      time.Time
}

// player sends a recording's writes to a control plane, each as its user and field manager.
type player struct {
	*world.Kube
	t      *testing.T
	writes []write
	// uids holds pairs of a recorded UID and the one that the object has now.
	uids   []string
	births []birth
	// deleted names what the recording has deleted.
	deleted []string
	catalog *kube.Catalog
	// guarded is true while a guard is there to refuse what was refused.
	guarded bool
}

func newPlayer(t *testing.T, k *world.Kube, recording string) *player {
	data, err := os.ReadFile("testdata/recordings/" + recording + ".jsonl")
	require.NoError(t, err)
	p := &player{Kube: k, t: t}
	for line := range bytes.Lines(data) {
		var w write
		require.NoError(t, json.Unmarshal(line, &w))
		p.writes = append(p.writes, w)
	}
	return p
}

// playStep plays the next step.
func (p *player) playStep() {
	require.NotEmpty(p.t, p.writes[0].Step)
	for p.writes = p.writes[1:]; len(p.writes) > 0 && p.writes[0].Step == ""; p.writes = p.writes[1:] {
		p.play(p.writes[0])
	}
}

func (p *player) withLiveUIDs(text json.RawMessage) []byte {
	return []byte(strings.NewReplacer(p.uids...).Replace(string(text)))
}

func (p *player) play(w write) {
	o := &object{Unstructured: &unstructured.Unstructured{}}
	require.NoError(p.t, o.UnmarshalJSON(p.withLiveUIDs(w.Object)))
	entries := o.GetManagedFields()
	for i := range entries {
		entries[i].Time = new(metav1.NewTime(time.Now().Add(-time.Minute)))
	}
	if len(entries) > 0 {
		o.SetManagedFields(entries)
	}
	for _, b := range p.births {
		// The times in managedFields have steps of a second, and tell a creator from who came later.
		if w.Later && b.String() == o.String() {
			time.Sleep(time.Until(b.at.Add(2 * time.Second)))
		}
	}
	var made *object
	var err error
	switch {
	case w.Verb == "await":
		made = p.Await(o)
	case w.Refused && p.guarded:
		world.Until(p.t, "the guard to refuse a DELETE of "+o.String(), func() bool {
			return apierrors.IsForbidden(p.client(w, o).Delete(p.t.Context(), o.GetName(), metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
		})
	case !w.Refused:
		// What controllers had done by then, or the guard had learnt, may take a moment here too.
		err = retry.OnError(retryFor30s, func(error) bool { return true }, func() (err error) {
			made, err = p.send(w, o)
			return err
		})
	}
	require.NoError(p.t, err, "%s %s by %s", w.Verb, o, w.Manager)
	if w.Creates != "" {
		p.uids, p.births = append(p.uids, w.Creates, made.UID()), append(p.births, birth{made, w.Manager, time.Now()})
	}
}

var retryFor30s = wait.Backoff{Duration: 100 * time.Millisecond, Steps: 300}

func (p *player) send(w write, o *object) (*object, error) {
	ctx, client := p.t.Context(), p.client(w, o)
	var made *unstructured.Unstructured
	var err error
	switch w.Verb {
	case "create":
		made, err = client.Create(ctx, o.Unstructured, metav1.CreateOptions{FieldManager: w.Manager})
	case "apply":
		made, err = client.Apply(ctx, o.GetName(), o.Unstructured, metav1.ApplyOptions{FieldManager: w.Manager, Force: true})
	case "patch":
		made, err = client.Patch(ctx, o.GetName(), types.MergePatchType, p.withLiveUIDs(w.Patch), metav1.PatchOptions{FieldManager: w.Manager})
	case "update":
		o.SetResourceVersion(p.Await(o).GetResourceVersion())
		made, err = client.Update(ctx, o.Unstructured, metav1.UpdateOptions{FieldManager: w.Manager})
	case "delete":
		p.deleted = append(p.deleted, o.String())
		err = client.Delete(ctx, o.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
		if kube.Absent(err) {
			err = nil // Kubernetes' collector was quicker this time
		}
	default:
		require.FailNow(p.t, "an unknown verb", w.Verb)
	}
	return &object{Unstructured: made}, err
}

func (p *player) client(w write, o *object) dynamic.ResourceInterface {
	gvk := o.GroupVersionKind()
	kind := model.GroupKind(gvk.GroupKind())
	world.Until(p.t, gvk.Kind+" to be served", func() bool {
		if p.catalog.Kind(kind) == nil {
			p.catalog, _ = p.Conn.Discover(p.t.Context(), p.catalog)
		}
		return p.catalog.Kind(kind) != nil
	})
	config := rest.CopyConfig(p.Config)
	config.Impersonate = rest.ImpersonationConfig{UserName: w.User, Groups: []string{"system:masters"}}
	config.WarningHandler = rest.NoWarnings{}
	return dynamic.NewForConfigOrDie(config).Resource(gvk.GroupVersion().WithResource(p.catalog.Kind(kind).Resource)).Namespace(o.GetNamespace())
}
