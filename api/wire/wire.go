// Package wire holds the JSON shapes of the REST API, which `-o json` prints too.
// The doc tags become the descriptions of the OpenAPI document.
package wire

import (
	"time"

	"inventoryd.dev/inventoryd/model"
)

// The limits of the API.
const (
	// DefaultLimit and MaxLimit are for the items of one page.
	DefaultLimit = 500
	MaxLimit     = 1000
	// MaxBody is the size of a request's body, in bytes.
	MaxBody = 1 << 20
	// MaxStreams is for the open event streams, and MaxStreamsPerUser for those of one user over TLS.
	MaxStreams        = 128
	MaxStreamsPerUser = 16
)

// PingPath is no part of the API. It answers anyone, with nothing.
const PingPath = "/ping"

// WarningHeader holds for an event stream what Warning does for a List.
const WarningHeader = "X-Inventoryd-Warning"

// List is one page. It may be short, even empty, and not be the last.
type List[T any] struct {
	Items    []T    `json:"items"`
	Continue string `json:"continue" doc:"Pass it with the same filters for the next page. It is empty on the last."`
	Warning  string `json:"warning,omitempty" doc:"Why the list may be incomplete."`

	UnknownKind bool `json:"unknownKind,omitempty" doc:"The first page is empty, and the filter names no kind that is served."`
}

// Page returns the list within a reply that embeds one.
func (l *List[T]) Page() *List[T] { return l }

// ProblemType is the media type of a Problem.
const ProblemType = "application/problem+json"

// Problem is an error as in RFC 9457.
type Problem struct {
	Type     string `json:"type"`
	Title    string `json:"title"`
	Status   int    `json:"status"`
	Detail   string `json:"detail" doc:"One line that names the cause."`
	Instance string `json:"instance,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// Time converts an instant, and "never" to the zero time.
func Time(i model.Instant) time.Time {
	if i == 0 {
		return time.Time{}
	}
	return i.Time()
}
