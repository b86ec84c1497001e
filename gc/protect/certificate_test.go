package protect

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheCertificateIsRenewedUnderTheSameAuthority(t *testing.T) {
	for _, host := range []string{"inventoryd.inventoryd-system.svc", "127.0.0.1", "::1"} {
		now := time.Now()
		a, err := loadAuthority(t.TempDir(), host, func() time.Time { return now })
		require.NoError(t, err)
		roots := x509.NewCertPool()
		require.True(t, roots.AppendCertsFromPEM(a.bundle))
		for range 150 {
			served, err := a.certificate(nil)
			require.NoError(t, err)
			for _, skew := range []time.Duration{-time.Hour, 7 * 24 * time.Hour} {
				_, err = served.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: now.Add(skew)})
				require.NoError(t, err)
			}
			now = now.Add(5 * 24 * time.Hour)
		}
	}
}

func TestTheAuthorityIsKeptUntilItIsOldOrDamaged(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	load := func() string {
		a, err := loadAuthority(dir, "host", func() time.Time { return now })
		require.NoError(t, err)
		assert.NotContains(t, string(a.bundle), "PRIVATE")
		return string(a.bundle)
	}
	first := load()
	info, err := os.Stat(filepath.Join(dir, authorityFile))
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	now = now.Add(9 * year)
	assert.Equal(t, first, load())

	now = now.Add(2 * year)
	second := load()
	assert.NotEqual(t, first, second)
	require.NoError(t, os.Truncate(filepath.Join(dir, authorityFile), 100))
	assert.NotEqual(t, second, load())
}
