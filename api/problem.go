package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

func problem(status int, format string, args ...any) error {
	return &wire.Problem{Status: status, Detail: fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return problem(http.StatusBadRequest, format, args...)
}

func noCluster(key model.Key) error {
	return problem(http.StatusNotFound, "there is no cluster %s", key)
}

func statusOf(err error) int {
	var p *wire.Problem
	switch {
	case errors.As(err, &p):
		return p.Status
	case errors.Is(err, lifecycle.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, lifecycle.ErrRefused):
		return http.StatusConflict
	case errors.Is(err, lifecycle.ErrUnavailable), errors.Is(err, store.ErrUnavailable),
		errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

func (c *call) refuse(err error) {
	status := statusOf(err)
	switch status {
	case http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", `Bearer realm="inventoryd"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", "1")
	case http.StatusInternalServerError:
		c.log.Error("a request failed", "method", c.r.Method, "path", c.r.URL.Path, "error", err)
	}
	c.send(status, wire.ProblemType, wire.Problem{
		Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: err.Error(), Instance: c.r.URL.EscapedPath(),
	})
}
