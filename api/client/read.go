package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// Filter narrows a list. Setting a field that the list does not have is an error.
type Filter struct {
	// Kind is as kubectl takes it. Group and Namespace may be set to "": the core group, or no namespace.
	Kind             string
	Group, Namespace *string
	Name, UID        string
	// Called is any name of a cluster, for the list of clusters.
	Called string
	// Cluster narrows the lists that span clusters. Either part may be empty.
	Cluster model.Key

	Origin      model.Origin
	State       model.State
	Phase       model.Phase
	Action      model.Action
	Outcome     model.Outcome
	Reason      model.Reason
	Type        model.EventType
	Incarnation int
	At          time.Time
	After       uint64

	// Limit, if set, ends the list after that many items, with a Continue if there
	// may be more. Otherwise every page is read.
	Limit    int
	Continue string
}

func (f Filter) values() url.Values {
	values := url.Values{}
	for name, value := range map[string]string{
		"kind": f.Kind, "name": f.Name, "uid": f.UID, "called": f.Called, "clusterNamespace": f.Cluster.Namespace, "cluster": f.Cluster.Name,
		"origin": string(f.Origin), "state": string(f.State), "phase": string(f.Phase), "action": string(f.Action),
		"outcome": string(f.Outcome), "reason": string(f.Reason), "type": string(f.Type), "continue": f.Continue,
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	for name, value := range map[string]*string{"group": f.Group, "namespace": f.Namespace} {
		if value != nil {
			values.Set(name, *value)
		}
	}
	if f.Incarnation != 0 {
		values.Set("incarnation", strconv.Itoa(f.Incarnation))
	}
	if f.After != 0 {
		values.Set("after", strconv.FormatUint(f.After, 10))
	}
	if !f.At.IsZero() {
		values.Set("at", f.At.UTC().Format(time.RFC3339Nano))
	}
	return values
}

// list returns the first page, with the items of the others added.
func list[Reply, Item any, P interface {
	*Reply
	Page() *wire.List[Item]
}](ctx context.Context, c *Client, path string, f Filter) (*Reply, error) {
	var first P
	// The pages are joined once, since appending each would copy a long list many times.
	var pages [][]Item
	for have := 0; ; {
		query, limit := f.values(), wire.MaxLimit
		if f.Limit != 0 {
			limit = min(limit, f.Limit-have)
		}
		query.Set("limit", strconv.Itoa(limit))
		reply, err := call[Reply](ctx, c, http.MethodGet, path, query, nil)
		if err != nil {
			return nil, err
		}
		if first == nil {
			first = reply
		}
		whole, page := first.Page(), P(reply).Page()
		whole.Continue, whole.Warning = page.Continue, cmp.Or(whole.Warning, page.Warning)
		pages, have, f.Continue = append(pages, page.Items), have+len(page.Items), page.Continue
		if f.Continue == "" || (f.Limit != 0 && have >= f.Limit) {
			if have > len(whole.Items) {
				whole.Items = slices.Concat(pages...)
			}
			return first, nil
		}
	}
}

func pathOf(key model.Key) string {
	return "/clusters/" + segment(key.Namespace) + "/" + segment(key.Name)
}

// segment keeps a name from reaching another route, here or in a proxy that cleans paths.
func segment(name string) string {
	if name == "" || name == "." || name == ".." {
		name = strconv.Quote(name)
	}
	return url.PathEscape(url.PathEscape(name))
}

// Clusters lists them. Namespace and Name are the TrackedCluster's here.
func (c *Client) Clusters(ctx context.Context, f Filter) (*wire.List[wire.Cluster], error) {
	return list[wire.List[wire.Cluster], wire.Cluster](ctx, c, "/clusters", f)
}

// Cluster returns one.
func (c *Client) Cluster(ctx context.Context, key model.Key) (*wire.Cluster, error) {
	return call[wire.Cluster](ctx, c, http.MethodGet, pathOf(key), nil, nil)
}

// Objects lists a cluster's, in the order they were recorded.
func (c *Client) Objects(ctx context.Context, key model.Key, f Filter) (*wire.List[wire.Object], error) {
	return list[wire.List[wire.Object], wire.Object](ctx, c, pathOf(key)+"/objects", f)
}

// Find lists objects in every cluster that the caller may see.
func (c *Client) Find(ctx context.Context, f Filter) (*wire.List[wire.Object], error) {
	return list[wire.List[wire.Object], wire.Object](ctx, c, "/objects", f)
}

// History returns an object's events.
func (c *Client) History(ctx context.Context, uid string) (*wire.History, error) {
	return list[wire.History, wire.Event](ctx, c, "/objects/"+segment(uid), Filter{})
}

// Events lists a cluster's.
func (c *Client) Events(ctx context.Context, key model.Key, f Filter) (*wire.List[wire.Event], error) {
	return list[wire.List[wire.Event], wire.Event](ctx, c, pathOf(key)+"/events", f)
}

// Plan says what a removal would do now.
func (c *Client) Plan(ctx context.Context, key model.Key, f Filter) (*wire.Plan, error) {
	return list[wire.Plan, wire.Verdict](ctx, c, pathOf(key)+"/plan", f)
}

// Receipt says what the latest removal did, or that of f.Incarnation.
func (c *Client) Receipt(ctx context.Context, key model.Key, f Filter) (*wire.Receipt, error) {
	return list[wire.Receipt, wire.Result](ctx, c, pathOf(key)+"/receipt", f)
}

// Saved lists the manifests of what inventoryd has deleted for a cluster, oldest first.
func (c *Client) Saved(ctx context.Context, key model.Key, f Filter) (*wire.List[wire.Saved], error) {
	return list[wire.List[wire.Saved], wire.Saved](ctx, c, pathOf(key)+"/saved", f)
}

// Leaks lists those of every cluster that the caller may see.
func (c *Client) Leaks(ctx context.Context, f Filter) (*wire.List[wire.Leak], error) {
	return list[wire.List[wire.Leak], wire.Leak](ctx, c, "/leaks", f)
}

// Transient tells whether the same call may work later.
func Transient(err error) bool {
	status := Status(err)
	return status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests || (status == 0 && errors.Is(err, ErrUnreachable))
}

const resumeAfter = 500 * time.Millisecond

// Watch yields a cluster's events after f.After, then the new ones, each once and
// in order. Once it has connected, it outlasts a broken connection or a restart
// of the daemon. It ends with an error: a refusal, or that of ctx.
func (c *Client) Watch(ctx context.Context, key model.Key, f Filter) iter.Seq2[wire.Event, error] {
	return func(yield func(wire.Event, error) bool) {
		f := f
		// follow tells whether the caller wants more.
		follow := func(body io.ReadCloser) bool {
			defer body.Close()
			for decoder := json.NewDecoder(body); ; {
				var e wire.Event
				if decoder.Decode(&e) != nil {
					return true
				}
				f.After, f.Continue = e.Seq, ""
				if !yield(e, nil) {
					return false
				}
			}
		}
		for connected := false; ; connected = true {
			query := f.values()
			query.Set("watch", "true")
			body, err := c.open(ctx, http.MethodGet, pathOf(key)+"/events", query, nil)
			if err != nil && (!connected || !Transient(err)) {
				yield(wire.Event{}, err)
				return
			}
			if err == nil && !follow(body) {
				return
			}
			select {
			case <-time.After(resumeAfter):
			case <-ctx.Done():
				yield(wire.Event{}, ctx.Err())
				return
			}
		}
	}
}

// Backup writes a consistent copy of the store, and returns its size.
func (c *Client) Backup(ctx context.Context, to io.Writer) (int64, error) {
	body, err := c.open(ctx, http.MethodGet, "/backup", nil, nil)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	size, err := io.Copy(to, body)
	if err != nil {
		return size, fmt.Errorf("copy the backup: %w", err)
	}
	return size, nil
}
