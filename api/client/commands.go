package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// Remove schedules a cluster's removal, or hurries it. It does not wait.
func (c *Client) Remove(ctx context.Context, key model.Key, o wire.Remove) (*wire.Cluster, error) {
	return call[wire.Cluster](ctx, c, http.MethodPost, pathOf(key)+"/remove", nil, o)
}

// Cancel calls off a removal while the anchors are still there.
func (c *Client) Cancel(ctx context.Context, key model.Key) (*wire.Cluster, error) {
	return call[wire.Cluster](ctx, c, http.MethodPost, pathOf(key)+"/cancel", nil, nil)
}

// Abandon ends a removal that is due, and keeps the list of what is left.
func (c *Client) Abandon(ctx context.Context, key model.Key) (*wire.Cluster, error) {
	return call[wire.Cluster](ctx, c, http.MethodPost, pathOf(key)+"/abandon", nil, nil)
}

// Record notes that the cluster's system created an object. It returns once
// that is durable, and is safe to repeat. It does not undo an operator's release.
func (c *Client) Record(ctx context.Context, key model.Key, o wire.Record) (*wire.Object, error) {
	return call[wire.Object](ctx, c, http.MethodPost, pathOf(key)+"/objects", nil, o)
}

// Claim declares a recorded object the cluster's creation, so that it goes with it.
func (c *Client) Claim(ctx context.Context, key model.Key, uid string) (*wire.Object, error) {
	return call[wire.Object](ctx, c, http.MethodPost, pathOf(key)+"/objects/"+segment(uid)+"/claim", nil, nil)
}

// Release makes a recorded object stay, until it is claimed.
func (c *Client) Release(ctx context.Context, key model.Key, uid string) (*wire.Object, error) {
	return call[wire.Object](ctx, c, http.MethodPost, pathOf(key)+"/objects/"+segment(uid)+"/release", nil, nil)
}

// ClaimMany claims all the objects that match, or none, and returns them.
func (c *Client) ClaimMany(ctx context.Context, key model.Key, s wire.Selection) (*wire.List[wire.Object], error) {
	return call[wire.List[wire.Object]](ctx, c, http.MethodPost, pathOf(key)+"/claim", nil, s)
}

// ReleaseMany releases all the objects that match, or none, and returns them.
func (c *Client) ReleaseMany(ctx context.Context, key model.Key, s wire.Selection) (*wire.List[wire.Object], error) {
	return call[wire.List[wire.Object]](ctx, c, http.MethodPost, pathOf(key)+"/release", nil, s)
}

// Forget drops a finished cluster's history, and says what that was. With dryRun it only says.
func (c *Client) Forget(ctx context.Context, key model.Key, dryRun bool) (*wire.Forgotten, error) {
	return call[wire.Forgotten](ctx, c, http.MethodPost, pathOf(key)+"/forget", url.Values{"dryRun": {strconv.FormatBool(dryRun)}}, nil)
}
