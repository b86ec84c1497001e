package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

func (c *call) remove() (any, error) {
	var body wire.Remove
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	o := lifecycle.RemoveOptions{User: c.Name, Now: body.Now || c.query.now, StripFinalizers: body.StripFinalizers || c.query.strip}
	if err := c.needToRemove(o); err != nil {
		return nil, err
	}
	if err := c.controller.Remove(c.r.Context(), c.key, o); err != nil {
		return nil, err
	}
	return c.cluster()
}

// needToRemove lets whoever could delete the anchors do what that would do. Anything more changes the TrackedCluster's terms.
func (c *call) needToRemove(o lifecycle.RemoveOptions) error {
	if c.Owner {
		return nil
	}
	s := c.controller.Snapshot(c.key)
	if s == nil {
		stored, err := c.stored()
		if err == nil && stored.Tracking != model.Tracked {
			return c.need(onCluster("update", c.key)) // the command is refused, and says why
		}
		return cmp.Or(err, problem(http.StatusServiceUnavailable, "inventoryd has not taken up %s yet", c.key))
	}
	var rights []Right
	if o.Now || o.StripFinalizers || s.Phase != model.Active || len(s.Anchors) == 0 || s.Spec.Policy().Approval == v1alpha1.ApprovalManual {
		rights = append(rights, onCluster("update", c.key))
	}
	for _, a := range s.Anchors {
		rights = append(rights, toDelete(a.Kind.Group, a.Kind.Resource, a.Namespace, a.Name))
	}
	if len(s.Anchors) < len(s.Spec.Anchors) {
		// A kind that is not served has no resource to ask about, so any of its group stands in.
		for _, a := range s.Spec.Anchors {
			if gv, _ := schema.ParseGroupVersion(a.APIVersion); !served(s, gv.Group, a.Kind) {
				rights = append(rights, toDelete(gv.Group, "*", cmp.Or(a.Namespace, c.key.Namespace), a.Name))
			}
		}
	}
	return c.need(rights...)
}

func served(s *lifecycle.Snapshot, group, kind string) bool {
	for _, a := range s.Anchors {
		if a.Kind.Group == group && a.Kind.Kind == kind {
			return true
		}
	}
	return false
}

func (c *call) cancel() (any, error)  { return c.command(c.controller.Cancel) }
func (c *call) abandon() (any, error) { return c.command(c.controller.Abandon) }

func (c *call) command(run func(ctx context.Context, key model.Key, user string) error) (any, error) {
	if err := cmp.Or(c.need(onCluster("update", c.key)), c.decode(&struct{}{})); err != nil {
		return nil, err
	}
	if err := run(c.r.Context(), c.key, c.Name); err != nil {
		return nil, err
	}
	return c.cluster()
}

func (c *call) record() (any, error) {
	var body wire.Record
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	ref, err := c.refOf(body)
	if err != nil {
		return nil, err
	}
	kind, err := c.controller.Kind(c.r.Context(), c.key, ref.GroupKind())
	if err != nil {
		return nil, err
	}
	if err := c.needToDelete(&model.Record{Ref: ref, Facts: model.Facts{Resource: kind.Resource}}); err != nil {
		return nil, err
	}
	if err := c.controller.Record(c.r.Context(), c.key, ref, c.Name); err != nil {
		return nil, err
	}
	return c.object(ref.UID)
}

func (c *call) refOf(body wire.Record) (model.Ref, error) {
	ref := model.Ref{UID: body.UID, Group: body.Group, Kind: body.Kind, Namespace: body.Namespace, Name: body.Name}
	gv, err := schema.ParseGroupVersion(body.APIVersion)
	switch {
	case ref.UID == "" || ref.Kind == "" || ref.Name == "":
		return ref, badRequest("bad body: it needs uid, kind and name")
	case !plain(ref.UID + ref.Group + ref.Kind + ref.Namespace + ref.Name + body.APIVersion):
		return ref, badRequest("bad body: a field is too long, or holds a control character")
	case len(content.IsPathSegmentName(ref.Name))+len(content.IsPathSegmentName(ref.Namespace)) > 0:
		return ref, badRequest("bad body: no object can be named %q", strings.TrimPrefix(ref.Namespace+"/"+ref.Name, "/"))
	case err != nil || (body.APIVersion != "" && !allows(ref.Group, gv.Group)):
		return ref, badRequest("bad body: the apiVersion %q is malformed, or not of that group", body.APIVersion)
	}
	c.query.Kind = ref.Kind
	ref.Group = cmp.Or(ref.Group, gv.Group)
	if ref.Group != "" || body.APIVersion != "" {
		c.query.Group = &ref.Group
	}
	if err := c.resolveOneKind(); err != nil {
		return ref, err
	} else if c.query.resolved != "" {
		ref.Group, ref.Kind = *c.query.Group, c.query.Kind
	}
	return ref, nil
}

// records returns those of some UIDs, which must all be known.
func (c *call) records(uids ...string) (records []*model.Record, err error) {
	err = c.view(func(tx *store.Tx, _ *model.Cluster) error {
		for _, uid := range uids {
			record := tx.Record(c.key, uid)
			if record == nil {
				return problem(http.StatusNotFound, "%s has no record of the UID %.80q", c.key, uid)
			}
			records = append(records, record)
		}
		return nil
	})
	return records, err
}

func (c *call) object(uid string) (any, error) {
	records, err := c.records(uid)
	if err != nil {
		return nil, err
	}
	return wire.ObjectOf(c.key, records[0]), nil
}

// backupsAtOnce bounds the disk space that the copies take.
const backupsAtOnce = 2

func (c *call) backup() (any, error) {
	right := onCluster("get", model.Key{})
	right.Subresource = "backup"
	if err := c.need(right); err != nil {
		return nil, err
	}
	select {
	case c.copying <- struct{}{}:
		defer func() { <-c.copying }()
	default:
		return nil, problem(http.StatusTooManyRequests, "%d backups are being sent, which is the limit", backupsAtOnce)
	}
	backup, size, err := c.store.Backup()
	if err != nil {
		return nil, err
	}
	defer backup.Close()
	c.w.Header().Set("Content-Type", binaryType)
	c.w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
	c.w.Header().Set("Content-Disposition", `attachment; filename="inventoryd.db"`)
	_, _ = io.Copy(c, backup) // the length tells a client that it was cut short
	return nil, nil
}

const binaryType = "application/octet-stream"
