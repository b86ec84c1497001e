package api

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// query is a request's parameters, checked.
type query struct {
	store.Filter
	// cluster narrows a list that spans clusters. Either part may be empty.
	cluster   model.Key
	called    string
	uid       string
	phase     model.Phase
	action    model.Action
	outcome   model.Outcome
	reason    model.Reason
	eventType model.EventType
	after     uint64
	// resolved is what the kind was found to mean, as KIND or KIND.GROUP. If nothing, unknownKind is the word.
	resolved, unknownKind string

	watch, now, strip, all, dryRun, unmark bool

	limit int
	token string
	// from is the token, decoded, and seal a digest of the list that it belongs to.
	from cursor
	seal uint32
}

const longestValue = 1024

func parseQuery(path, raw string, params []Param) (query, error) {
	q := query{limit: wire.DefaultLimit}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return q, badRequest("the query is malformed: %.200v", err)
	}
	if err := q.set(values, params); err != nil {
		return q, err
	}
	values.Del(limitParam.Name)
	values.Del(continueParam.Name)
	q.seal = crc32.ChecksumIEEE([]byte(path + "?" + values.Encode()))
	if q.token != "" {
		q.from, err = decodeCursor(q.token, q.seal)
	}
	return q, err
}

func (q *query) set(values url.Values, params []Param) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		i, value := slices.IndexFunc(params, func(p Param) bool { return p.Name == name }), values.Get(name)
		var err error
		switch {
		case len(params) == 0:
			return badRequest("unknown parameter %.80q: this route takes none", name)
		case i < 0:
			return badRequest("unknown parameter %.80q: this route takes %s", name, strings.Join(convert(params, func(p Param) string { return p.Name }), ", "))
		case len(values[name]) > 1:
			err = errTwice
		case !plain(value):
			err = errors.New("it is too long, or holds a control character")
		default:
			err = params[i].set(q, value)
		}
		if err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			return badRequest("bad %s %.80q: %s", name, value, cause)
		}
	}
	return nil
}

func plain(value string) bool {
	return len(value) <= longestValue && !strings.ContainsFunc(value, unicode.IsControl)
}

// allows tells whether a filter, which may be unset, lets a value through.
func allows[T comparable](filter, value T) bool {
	var unset T
	return filter == unset || filter == value
}

// explains applies the filter on reason, which the store does not have.
func (q *query) explains(r *model.Record) bool {
	return q.reason == "" || (r.Stay != nil && r.Stay.Reason == q.reason)
}

// cursor is where a list goes on. It grants nothing: each page is authorized anew.
type cursor struct {
	position uint64
	// of is what the position lies in: a plan's snapshot, or a receipt's incarnation.
	of      uint64
	cluster model.Key
	// kind is the first page's resolved, so that a target that goes meanwhile does not change the filter.
	kind string
}

func (c cursor) encode(seal uint32) string {
	b := binary.AppendUvarint(binary.AppendUvarint(nil, c.position), c.of)
	b = append(b, c.kind+"\x00"+c.cluster.String()...)
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(b, crc32.Update(seal, crc32.IEEETable, b)))
}

func decodeCursor(token string, seal uint32) (c cursor, _ error) {
	bad := badRequest("bad continue: it is not from this list with these filters")
	b, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(b) < crc32.Size {
		return c, bad
	}
	r := bytes.NewBuffer(b[:len(b)-crc32.Size])
	c.position, _ = binary.ReadUvarint(r) // whatever is malformed fails the comparison below
	c.of, _ = binary.ReadUvarint(r)
	kind, cluster, _ := strings.Cut(r.String(), "\x00")
	c.kind = kind
	c.cluster.Namespace, c.cluster.Name, _ = strings.Cut(cluster, "/")
	if c.encode(seal) != token {
		return cursor{}, bad
	}
	return c, nil
}

// next returns the token for a position in one cluster, or "" for 0, which is the end.
func (q *query) next(position, of uint64) string {
	if position == 0 {
		return ""
	}
	return cursor{position: position, of: of, kind: q.resolved}.encode(q.seal)
}

// decode reads a body, which may be empty, into each of some values. An unknown field is an error.
func (c *call) decode(into ...any) error {
	tooLarge := problem(http.StatusRequestEntityTooLarge, "the body is larger than %d bytes", wire.MaxBody)
	if c.r.ContentLength > wire.MaxBody {
		return tooLarge
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, wire.MaxBody))
	switch {
	case errors.As(err, new(*http.MaxBytesError)):
		return tooLarge
	case err != nil:
		return badRequest("the body could not be read: %v", err)
	}
	_ = http.NewResponseController(c.w).SetReadDeadline(time.Time{}) // the command itself may take longer
	if len(bytes.TrimSpace(body)) == 0 {
		return nil
	}
	for _, value := range into {
		if err := unmarshal(body, value); err != nil {
			return err
		}
	}
	return nil
}

func unmarshal(body []byte, into any) (err error) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	var mistyped *json.UnmarshalTypeError
	err = decoder.Decode(into)
	switch {
	case errors.As(err, &mistyped) && mistyped.Field == "":
		err = errors.New("it is not a JSON object")
	case errors.As(err, &mistyped):
		err = fmt.Errorf("%s cannot be a %s", mistyped.Field, mistyped.Value)
	case err == nil && len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0:
		err = errors.New("more follows the JSON object")
	}
	if err != nil {
		return badRequest("bad body: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	return nil
}
