package anchor

import (
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"inventoryd.dev/inventoryd/gc/phase"
	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/observe"
	"inventoryd.dev/inventoryd/sync/preset"
)

func hasStatus(m *model.Meta, statuses ...string) bool {
	return m.Has(model.Label("owner", "helm")) && slices.ContainsFunc(statuses, func(status string) bool { return m.Has(model.Label("status", status)) })
}

func isUninstall(m *model.Meta) bool { return hasStatus(m, "uninstalling", "uninstalled") }

func isInstall(m *model.Meta) bool {
	return hasStatus(m, "deployed", "pending-install", "pending-upgrade", "pending-rollback")
}

// helmDeparture tells an uninstall from records that someone deleted by hand, since Helm cannot forget a release otherwise.
func helmDeparture(ctx context.Context, reader Reader, s *Sighting, witnessed bool) (phase.Departure, error) {
	if s.Notes.Uninstalling {
		return phase.Deleted, nil
	}
	first := s.Anchors[0]
	kept := labels.Merge(first.Labels, labels.Set{"status": "uninstalled"})
	history, _, err := observe.List(ctx, reader.Identity, first.Kind, first.Namespace, kept.String())
	if err != nil || len(history) > 0 {
		return phase.Deleted, err
	}
	gone, err := reader.NamespaceGone(ctx, first.Namespace)
	switch {
	case gone || err != nil:
		return phase.Deleted, err
	case witnessed:
		return phase.Forgotten, nil
	}
	return phase.Unwitnessed, nil
}

// mostHooks bounds those of one release, which may give each revision's hooks new names.
const mostHooks = 1000

// readHooks adds those of each live record that it has not read yet.
func (w *Watcher) readHooks(ctx context.Context, identity *kube.Conn, s *Sighting) error {
	read := map[string]bool{}
	for _, m := range s.Live() {
		if !w.readRecords[m.UID] {
			record, err := readRecord(ctx, identity, m)
			if err != nil && !kube.Absent(err) && !kube.Denied(err) {
				return err
			}
			hooks, firstDeployed := decodeRecord(record, m.Namespace)
			if s.Notes.FirstDeployed == 0 && !firstDeployed.IsZero() {
				s.Notes.FirstDeployed = min(firstDeployed.Unix(), m.Created) // that is by the clock of whoever ran Helm
			}
			for _, hook := range hooks {
				if !slices.Contains(s.Notes.Hooks, hook) && len(s.Notes.Hooks) < mostHooks {
					s.Notes.Hooks = append(slices.Clone(s.Notes.Hooks), hook)
				}
			}
		}
		read[m.UID] = true
	}
	w.readRecords = read
	return nil
}

// readRecord returns the release as Helm has encoded it.
func readRecord(ctx context.Context, identity *kube.Conn, m *model.Meta) (io.Reader, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	whole, err := identity.Dynamic.Resource(kube.GVR(m.Kind)).Namespace(m.Namespace).Get(ctx, m.Name, metav1.GetOptions{})
	if err != nil {
		return strings.NewReader(""), err
	}
	text, _, _ := unstructured.NestedString(whole.Object, "data", "release")
	if m.Is(model.Secret) {
		return base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)), nil
	}
	return strings.NewReader(text), nil
}

// largestRelease bounds what a record of 1 MiB may unpack to.
const largestRelease = 64 << 20

// decodeRecord reads a record: JSON, zipped, in base64. What is no record lists none.
func decodeRecord(record io.Reader, namespace string) (hooks []model.Hook, firstDeployed time.Time) {
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, record))
	if err != nil {
		return nil, time.Time{}
	}
	var release struct {
		Hooks []struct{ Manifest string }
		Info  struct {
			FirstDeployed metav1.Time `json:"first_deployed"`
		}
	}
	if json.NewDecoder(io.LimitReader(unzipped, largestRelease)).Decode(&release) != nil {
		return nil, time.Time{}
	}
	for _, hook := range release.Hooks {
		var o metav1.PartialObjectMetadata
		// A "*" would make the name a prefix in a rule.
		if yaml.Unmarshal([]byte(hook.Manifest), &o) != nil || o.Name == "" || strings.Contains(o.Name+o.Kind, "*") {
			continue
		}
		name := model.GroupKind(o.GroupVersionKind().GroupKind()).Named(cmp.Or(o.Namespace, namespace), o.Name)
		hooks = append(hooks, model.Hook{Ref: name, Events: o.Annotations[preset.HelmHook]})
	}
	return hooks, release.Info.FirstDeployed.Time
}
