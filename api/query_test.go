package api

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func FuzzCursor(f *testing.F) {
	f.Add("", uint64(0), uint64(0), "", uint32(0))
	f.Add("AAAvAAAAAA", uint64(1<<63), uint64(7), "dev", uint32(9))
	f.Add(cursor{position: 5, cluster: dev}.encode(3), uint64(5), uint64(0), "a/b", uint32(3))
	f.Fuzz(func(t *testing.T, token string, position, of uint64, name string, seal uint32) {
		if decoded, err := decodeCursor(token, seal); err == nil {
			assert.Equal(t, token, decoded.encode(seal))
		} else {
			assert.Equal(t, http.StatusBadRequest, statusOf(err))
		}

		c := cursor{position, of, model.Key{Namespace: "home", Name: name}, "Widget.example.com"}
		token = c.encode(seal)
		assert.Equal(t, url.QueryEscape(token), token)
		decoded, err := decodeCursor(token, seal)
		require.NoError(t, err)
		assert.Equal(t, c, decoded)
		_, err = decodeCursor(token, seal+1)
		assert.Error(t, err)
	})
}

func FuzzQuery(f *testing.F) {
	for _, seed := range []string{
		"", "kind=cm&origin=Created&limit=5", "at=2026-01-31T09:00:00+01:00", "at=0001-01-01T00:00:00Z", "at=1.5", "limit=0", "limit=1&limit=2",
		"cluster=a/b&clusterNamespace=c", "cluster=/", "watch&after=18446744073709551615", "name=%00", "a;b", "%", "continue=AAAA", "namespace=",
	} {
		f.Add(seed)
	}
	routes := Routes()
	f.Fuzz(func(t *testing.T, raw string) {
		for _, route := range routes {
			q, err := parseQuery(route.Path, raw, route.Params)
			if err != nil {
				require.Equal(t, http.StatusBadRequest, statusOf(err))
				require.False(t, strings.ContainsAny(err.Error(), "\n\x1b"), "%q", err)
				continue
			}
			require.True(t, q.limit >= 1 && q.limit <= wire.MaxLimit)
			require.True(t, plain(q.Kind) && plain(q.uid) && plain(q.cluster.Namespace))
			values, err := url.ParseQuery(raw)
			require.NoError(t, err)
			require.Equal(t, values.Has("at"), q.At > 0, "a past time became the present")
			for name := range values {
				require.True(t, slices.ContainsFunc(route.Params, func(p Param) bool { return p.Name == name }), "%s was ignored", name)
			}
		}
	})
}
