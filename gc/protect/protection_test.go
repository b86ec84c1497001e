package protect

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registrationv1 "k8s.io/api/admissionregistration/v1"

	"inventoryd.dev/inventoryd/model"
)

func TestARegistrationHoldsEveryProtectionWithinTheServersLimits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for range 30 {
		var protections []protection
		for i := range random.IntN(1500) {
			c := protection{Cluster: model.Key{Namespace: "ns", Name: fmt.Sprint(i / 2)}, place: place{Resource: pick("secrets", "services"), Namespace: pick("a", "b")}}
			if text := pick("x", "\"]\n|| true", `\`, "é", strings.Repeat("y", 253)); random.IntN(2) == 0 {
				c.Name = text
			} else {
				c.Labels = map[string]string{"k": text, text: ""}
			}
			protections = append(protections, c)
		}
		webhooks := render(protections, registrationv1.WebhookClientConfig{})
		names := map[string]bool{}
		for _, w := range webhooks {
			names[w.Name] = true
			assert.Less(t, len(w.MatchConditions[0].Expression), 100_000)
			assert.Equal(t, 1, strings.Count(w.MatchConditions[0].Expression, "\n"), "no text ends the comment early")
		}
		assert.Len(t, names, len(webhooks))

		var again []protection
		for key, found := range parse(webhooks) {
			require.Equal(t, key, found[0].Cluster)
			again = append(again, found...)
		}
		require.Len(t, again, len(protections))
		require.Equal(t, webhooks, render(again, registrationv1.WebhookClientConfig{}), "a restart rewrites nothing")
	}
}

func TestOnlyAReviewAtTheSecretPathIsAnswered(t *testing.T) {
	w, err := New(Config{Dir: t.TempDir(), Namespace: "home", Shard: "b", Serving: true})
	require.NoError(t, err)
	service := w.clientConfig(w.path.get()).Service
	assert.Equal(t, "inventoryd-b", service.Name)
	for _, tc := range []struct {
		path, body string
		want       int
	}{
		{"/", `{"request": {"oldObject": {}}}`, http.StatusNotFound},
		{*service.Path, `nonsense`, http.StatusBadRequest},
		{*service.Path, `{}`, http.StatusBadRequest},
		{*service.Path, `{"request": {"operation": "UPDATE", "oldObject": {}}}`, http.StatusOK},
	} {
		reply := httptest.NewRecorder()
		w.Handler(nil).ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodPost, tc.path, strings.NewReader(tc.body)))
		assert.Equal(t, tc.want, reply.Code, tc.body)
	}
}
