package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
	"inventoryd.dev/inventoryd/sync/observe"
)

// link is a cluster's hold on its target.
type link struct {
	tracker *observe.Tracker
	// offered are the connections from which the tracker's was chosen.
	offered []*kube.Conn
	// rules is what the tracker's were compiled from.
	rules string
}

var errNotConnected = errors.New("the target is not connected")

// connect returns nil if the cluster is being recorded on its pinned target.
// Otherwise an earlier link goes on watching, but nothing is deleted through it.
func (r *runner) connect(ctx context.Context) error {
	if r.life.Revoked {
		r.dropLink()
		return fmt.Errorf("%w: the removal deleted its own access", errNotConnected)
	}
	offered, err := r.connections(ctx)
	if err == nil && !r.linkServes(ctx, offered) {
		if err = r.relink(ctx, offered); err == nil && r.life.Phase == model.Active && r.life.Incarnation > 1 {
			target := r.life.Target
			r.inherit(func(record *model.Record) bool { return record.Leaked() && record.Target == target })
		}
	}
	if err != nil {
		if cluster, _ := r.stored(); r.life.Phase.Ended() && cluster.Remaining() == 0 {
			r.dropLink() // a target that went with its cluster is not worth retrying
			return fmt.Errorf("%w: %w", errNotConnected, err)
		}
		return err
	}
	if rules := r.rulesSource(); rules != r.link.rules {
		r.stopCollection()
		if err := r.link.tracker.SetRules(ctx, r.compileRules()); err != nil {
			return err
		}
		r.link.rules = rules
	}
	if r.collection != nil {
		return nil // it flushes for itself
	}
	return r.link.tracker.Flush(ctx)
}

func (r *runner) connections(ctx context.Context) ([]*kube.Conn, error) {
	if !r.spec.Remote() {
		return []*kube.Conn{r.identity}, nil
	}
	if r.targetErr != nil {
		return nil, r.targetErr
	}
	if err := r.readServer(ctx); err != nil && r.life.Server == "" {
		return nil, err
	}
	if err := r.target.dial(&r.pool, cmp.Or(r.spec.Target.Server, r.life.Server)); err != nil {
		return nil, err
	}
	return r.target.conns, nil
}

// readServer takes the target's address from the first anchor, while that lives.
func (r *runner) readServer(ctx context.Context) error {
	path := r.spec.Target.ServerFromAnchor
	if path == "" || r.spec.Target.Server != "" {
		r.life.Server = ""
		return nil
	}
	if len(r.seen.objects) == 0 || len(r.seen.objects[0]) == 0 {
		return errors.New("the target's address is in an anchor that has not been seen")
	}
	ctx, cancel := context.WithTimeout(ctx, kube.Timeout)
	defer cancel()
	m := r.seen.objects[0][0]
	anchor, err := r.identity.Dynamic.Resource(kube.GVR(m.Kind)).Namespace(m.Namespace).Get(ctx, m.Name, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("read the target's address from %s: %w", m.Ref(), err)
	}
	server, _, _ := unstructured.NestedString(anchor.Object, strings.Split(path, ".")...)
	if server == "" {
		return fmt.Errorf("%s has no address in %s: set target.server", m.Ref(), path)
	}
	r.life.Server = server
	return nil
}

func (r *runner) linkServes(ctx context.Context, offered []*kube.Conn) bool {
	if r.link == nil {
		return false
	}
	t := r.link.tracker
	return slices.Equal(r.link.offered, offered) && t.ID == r.life.Target && slices.Equal(t.Namespaces, r.spec.Namespaces()) &&
		(t.Err() == nil || t.Verify(ctx) == nil)
}

// relink moves the recording to the first connection that leads to the right
// server. The old watches go on until the new ones have synced, so no birth is missed.
func (r *runner) relink(ctx context.Context, offered []*kube.Conn) error {
	var target observe.Target
	var fault error
	for _, conn := range offered {
		var err error
		if target, err = r.identify(ctx, conn); err == nil {
			break
		}
		fault = cmp.Or(fault, err)
	}
	if target.ID == "" {
		return fault
	}
	r.life.Target = target.ID
	if err := r.save(ctx); err != nil {
		return err
	}
	if r.link != nil && r.link.tracker.Same(target) {
		r.link.offered = offered
		return r.link.tracker.Verify(ctx)
	}

	session := r.Hub.Open(target)
	if err := session.WatchAll(ctx); err != nil {
		session.Close()
		return err
	}
	r.stopCollection()
	r.dropLink()
	tracker, err := session.Track(ctx, r.key, r.compileRules(), observe.Hooks{OnChange: r.objectsChanged, OnHealth: r.poke})
	if err != nil {
		session.Close()
		return err
	}
	r.link = &link{tracker, offered, r.rulesSource()}
	return nil
}

// identify checks a connection against the pin, or finds the identity to pin.
func (r *runner) identify(ctx context.Context, conn *kube.Conn) (observe.Target, error) {
	target, id := observe.Target{Conn: conn, Namespaces: r.spec.Namespaces(), Witness: conn}, r.life.Target
	var err error
	switch local := !r.spec.Remote(); {
	case local && (id == "" || id == r.HomeID):
		return r.homeTarget(conn, target.Namespaces), nil
	case local:
		target.Witness = r.Home
		err = r.Home.Verify(ctx, id)
	case id != "":
		err = conn.Verify(ctx, id)
	default:
		if id, err = conn.Identify(ctx, target.Namespaces); kube.Denied(err) {
			err = fmt.Errorf("%w; let it get the namespace kube-system, or one in target.namespaces", err)
		}
	}
	if err == nil {
		target.ID = id
	}
	return target, err
}

func (r *runner) compileRules() *match.Rules {
	rules := match.Compile(r.key, &r.spec, r.life.Anchors)
	rules.Confined = len(r.Namespaces) > 0 && !r.spec.Remote() && (r.tc == nil || r.tc.Spec.Target == nil)
	return rules
}

func (r *runner) rulesSource() string {
	source, _ := json.Marshal([]any{r.spec.Match, r.life.Anchors}) // plain data cannot fail to marshal
	return string(source)
}

func (r *runner) dropLink() {
	if r.link != nil {
		r.link.tracker.Stop()
		r.link.tracker.Close()
		r.link = nil
	}
}
