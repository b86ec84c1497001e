package offboard

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/internal/testenv/world"
	"inventoryd.dev/inventoryd/model"
)

func TestAPathThatAnErrorShowedIsWorthless(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string][2]func(*site){
		"after a restart": {func(s *site) { s.Daemon.Kill() }, (*site).restart},
		"after a stall":   {func(s *site) { s.Daemon.Signal(syscall.SIGSTOP) }, func(s *site) { s.Daemon.Signal(syscall.SIGCONT) }},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			c, user := s.cluster(protect), admin(t, s.Kube)
			bundle, err := base64.StdEncoding.DecodeString(s.caBundle())
			require.NoError(t, err)
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(bundle)
			client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}

			outage[0](s)
			shown := regexp.MustCompile(`https://` + regexp.QuoteMeta(s.address) + `/[^?"]+`).FindString(user.dryRun(c.Anchor).Error())
			require.NotEmpty(t, shown)
			outage[1](s)
			world.Until(t, "the webhook to answer again", func() bool { return strings.Contains(user.dryRun(c.Anchor).Error(), "would be scheduled") })

			review := fmt.Sprintf(`{"request": {"operation": "DELETE", "kind": {"kind": "ConfigMap"}, "resource": {"resource": "configmaps"},
				"oldObject": {"metadata": {"namespace": %q, "name": %q, "uid": %q}}}}`, c.Anchor.GetNamespace(), c.Anchor.GetName(), c.Anchor.UID())
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, shown, strings.NewReader(review))
			require.NoError(t, err)
			reply, err := client.Do(request)
			require.NoError(t, err)
			require.NoError(t, reply.Body.Close())
			assert.Equal(t, http.StatusNotFound, reply.StatusCode)
			holdsPhase(c, model.Active)
		})
	}
}
