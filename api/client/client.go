// Package client is the Go client of inventoryd's REST API.
//
// A refusal is a *wire.Problem, whose status Status returns. An error that wraps
// ErrUnreachable means that no answer came.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/api/login"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/socket"
)

// Client talks to one daemon. It is safe for concurrent use.
type Client struct {
	// Warn, if set before the first call, is told why a Watch may miss events.
	Warn func(warning string)

	http *http.Client
	// base is the URL above /v1, and where says it in words.
	base, where string
	// session is nil if the transport carries the credential, or none is needed.
	session *session
}

// ErrUnreachable is wrapped by the errors that are no answer of the daemon's.
var ErrUnreachable = errors.New("cannot reach inventoryd")

// Status returns the HTTP status of a refusal, or 0 for any other error.
func Status(err error) int {
	var problem *wire.Problem
	if errors.As(err, &problem) {
		return problem.Status
	}
	return 0
}

// Local returns a client of the socket in a daemon's folder. It makes no request.
func Local(dataDir string) *Client {
	transport := &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return socket.Dial(ctx, dataDir) }}
	return &Client{http: &http.Client{Transport: transport}, base: "http://inventoryd", where: "on its socket in " + dataDir}
}

// Remote returns a client of a daemon's --listen. Of the configuration it takes
// the address, the TLS settings and a Kubernetes token. It makes no request.
func Remote(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	if !strings.Contains(config.Host, "://") {
		config.Host = "https://" + config.Host
	}
	if address, err := url.Parse(config.Host); err != nil || address.Scheme != "https" || address.Host == "" || address.User != nil {
		return nil, errors.New("the daemon's address has to look like https://HOST:PORT")
	}
	client, err := httpClient(config)
	if err != nil {
		return nil, err
	}
	return &Client{http: client, base: strings.TrimSuffix(strings.TrimRight(config.Host, "/"), "/v1"), where: "at " + config.Host}, nil
}

func httpClient(config *rest.Config) (*http.Client, error) {
	transport, err := rest.TransportFor(config)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", config.Host, err)
	}
	// The transport would send its credential to wherever a redirect leads.
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, nil
}

// open returns the body of a good reply.
func (c *Client) open(ctx context.Context, method, path string, query url.Values, in any) (io.ReadCloser, error) {
	var body []byte
	if in != nil {
		var err error
		body, err = json.Marshal(in)
		if err != nil {
			return nil, err
		}
	}
	path = "/v1" + path
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	for refused := ""; ; {
		secret, err := c.session.secret(ctx, refused)
		if err != nil {
			return nil, err
		}
		reply, err := c.send(ctx, method, path, secret, body)
		// A daemon that has restarted has forgotten the login.
		if Status(err) != http.StatusUnauthorized || secret == "" || refused != "" {
			return reply, err
		}
		refused = secret
	}
}

func (c *Client) send(ctx context.Context, method, path, secret string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if secret != "" {
		request.Header.Set(login.Header, secret)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(ctx, err)
	}
	if response.StatusCode == http.StatusOK {
		if warning := response.Header.Get(wire.WarningHeader); warning != "" && c.Warn != nil {
			c.Warn(warning)
		}
		return response.Body, nil
	}
	defer response.Body.Close()
	var refusal struct {
		wire.Problem
		// Status is a word, and Message the text, when Kubernetes answers.
		Status  any
		Message string
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, wire.MaxBody)).Decode(&refusal) // the status will do
	refusal.Problem.Status = response.StatusCode
	if response.Header.Get("Content-Type") == wire.ProblemType && refusal.Detail != "" {
		return nil, &refusal.Problem
	}
	if refusal.Message == "" {
		refusal.Message = "something else answered " + response.Status
	}
	return nil, c.unreachable(ctx, &detour{response.StatusCode, refusal.Message})
}

// detour is the answer of something on the way to the daemon.
type detour struct {
	status  int
	message string
}

func (d *detour) Error() string { return d.message }

// Unwrap makes a refusal of the user one, whoever it came from.
func (d *detour) Unwrap() error {
	if d.status != http.StatusUnauthorized && d.status != http.StatusForbidden {
		return nil
	}
	return &wire.Problem{Status: d.status, Detail: d.message}
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	var dial *net.OpError
	var request *url.Error
	if errors.As(err, &dial) && dial.Op == "dial" {
		err = dial.Err
	} else if errors.As(err, &request) {
		err = request.Err
	}
	return fmt.Errorf("%w %s: %w", ErrUnreachable, c.where, err)
}

func call[T any](ctx context.Context, c *Client, method, path string, query url.Values, in any) (*T, error) {
	body, err := c.open(ctx, method, path, query, in)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	text, err := io.ReadAll(body)
	reply := new(T)
	if err == nil {
		err = json.Unmarshal(text, reply)
	}
	if err != nil {
		return nil, c.unreachable(ctx, fmt.Errorf("read the reply: %w", err))
	}
	return reply, nil
}
