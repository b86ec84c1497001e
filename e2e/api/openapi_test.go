package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestEveryRouteAnswersAsTheDocumentSays(t *testing.T) {
	w := parallel(t)
	ctx := context.Background()
	document, err := openapi3.NewLoader().LoadFromData(get[json.RawMessage](w, "/openapi.json"))
	require.NoError(t, err)
	require.NoError(t, document.Validate(ctx))
	for _, schema := range document.Components.Schemas {
		// Clients should let new fields pass. This test may not.
		schema.Value.AdditionalProperties.Has = new(false)
	}
	router, err := legacy.NewRouter(document)
	require.NoError(t, err)

	answered := map[string]bool{}
	check := func(status int, line string, body any) {
		t.Helper()
		method, path, _ := strings.Cut(line, " ")
		var text bytes.Buffer
		if body != nil {
			require.NoError(t, json.NewEncoder(&text).Encode(body))
		}
		request, err := http.NewRequestWithContext(ctx, method, "http://inventoryd/v1"+path, &text)
		require.NoError(t, err)
		request.Header.Set("Content-Type", "application/json")
		route, params, err := router.FindRoute(request)
		require.NoError(t, err, line)
		input := &openapi3filter.RequestValidationInput{
			Request: request, PathParams: params, Route: route, Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
		}
		require.NoError(t, openapi3filter.ValidateRequest(ctx, input), line)
		response, err := w.Daemon.HTTP().Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		require.Equal(t, status, response.StatusCode, line)
		assert.NoError(t, openapi3filter.ValidateResponse(ctx, &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: status, Header: response.Header, Body: response.Body,
			Options: &openapi3filter.Options{IncludeResponseStatus: true},
		}), line)
		answered[route.Operation.OperationID] = answered[route.Operation.OperationID] || status == http.StatusOK
	}

	c, ns, anchored := unanchored(w, "gracePeriod: 1h"), w.NewNamespace(), w.Cluster("")
	w.Patch(world.Stranger, c.Tracked, "metadata: {annotations: {hold.inventoryd.dev/test: wait}}")
	c.One(world.ConfigMap(ns, "a"))
	recorded := w.Create(world.ConfigMap(ns, "b"))
	check(200, "POST "+c.Path+"/objects", recordOf(recorded))
	check(200, "POST "+c.Path+"/objects/"+recorded.UID()+"/release", nil)
	check(200, "POST "+c.Path+"/objects/"+recorded.UID()+"/claim", nil)
	check(200, "POST "+c.Path+"/claim?kind=cm", nil)
	check(200, "POST "+c.Path+"/release", wire.Selection{Name: "b"})
	check(200, "POST "+c.Path+"/remove", nil)
	check(200, "GET "+c.Path+"/plan?limit=1", nil)
	check(200, "POST "+c.Path+"/cancel", nil)
	check(409, "POST "+c.Path+"/cancel", nil)
	check(200, "GET "+c.Path+"/receipt", nil)
	check(200, "POST "+c.Path+"/remove?now=true", wire.Remove{StripFinalizers: true})
	c.AwaitPhase(model.Blocked)
	check(200, "POST "+c.Path+"/abandon", nil)
	assert.Equal(t, []string{"a"}, names(w, "/leaks?cluster="+c.Name))
	anchored.Install(world.ConfigMap(ns, "c"))
	anchored.Remove()
	check(200, "POST "+anchored.Path+"/forget?dryRun=true", nil)
	check(409, "POST "+c.Path+"/forget", nil)
	for _, path := range []string{
		"/clusters", c.Path, anchored.Path, c.Path + "/objects", c.Path + "/events", c.Path + "/receipt", anchored.Path + "/saved",
		"/objects?name=a", "/objects/" + recorded.UID(), "/leaks", "/backup", "/openapi.json",
	} {
		check(200, "GET "+path, nil)
	}
	check(404, "GET /clusters/nowhere/dev", nil)

	operations := 0
	for _, item := range document.Paths.Map() {
		operations += len(item.Operations())
	}
	assert.Len(t, api.Routes(), operations)
	for _, route := range api.Routes() {
		assert.True(t, answered[route.Name], "%s was not called", route.Name)
	}
}
