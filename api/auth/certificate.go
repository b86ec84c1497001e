package auth

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"inventoryd.dev/inventoryd/internal/pki"
)

// Certificate serves a pair of files, and follows them as they change.
type Certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	// tried is the content that was last parsed, well or not.
	tried []byte
}

// Load fails unless the files hold a certificate and its key.
func Load(certFile, keyFile string, log *slog.Logger) (*Certificate, error) {
	c := &Certificate{certFile: certFile, keyFile: keyFile, log: log}
	if err := c.reload(); err != nil {
		return nil, fmt.Errorf("load the certificate %s: %w", certFile, err)
	}
	return c, nil
}

// reload reads the content, since a mounted Secret's files keep their times. It reports each fault once.
func (c *Certificate) reload() error {
	certPEM, certErr := os.ReadFile(c.certFile)
	keyPEM, keyErr := os.ReadFile(c.keyFile)
	content := slices.Concat(certPEM, []byte{0}, keyPEM)
	if bytes.Equal(content, c.tried) {
		return nil
	}
	c.tried = content
	if certErr != nil || keyErr != nil {
		return errors.Join(certErr, keyErr)
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err == nil {
		c.current = &pair
	}
	return err
}

// Config is a server's. While the files are missing or half written, the last good pair serves.
func (c *Certificate) Config() *tls.Config {
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if err := c.reload(); err != nil {
			c.log.Warn("the API's certificate has changed and cannot be used; the last one serves", "error", err)
		}
		return c.current, nil
	}}
}

// The self-signed pair's files, in the daemon's folder.
const (
	CertFile = "api.crt"
	KeyFile  = "api.key"
)

const year = 365 * 24 * time.Hour

// SelfSigned keeps a certificate for some hosts in dir. It is the same after a restart, so that clients can pin it.
func SelfSigned(dir string, hosts []string, log *slog.Logger) (*Certificate, error) {
	certFile, keyFile := filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile)
	if c, err := Load(certFile, keyFile, log); err == nil && time.Until(c.current.Leaf.NotAfter) > 5*year &&
		!slices.ContainsFunc(hosts, func(host string) bool { return c.current.Leaf.VerifyHostname(host) != nil }) {
		return c, nil
	}
	certPEM, keyPEM, err := pki.IssuePEM(pki.Request{Name: hosts[0], Hosts: hosts, Now: time.Now(), Life: 10 * year}, nil)
	if err == nil {
		// A pair that a crash cuts short fails to load, and is made again.
		err = errors.Join(os.WriteFile(keyFile, keyPEM, 0o600), os.WriteFile(certFile, certPEM, 0o600))
	}
	if err != nil {
		return nil, fmt.Errorf("make a self-signed certificate: %w", err)
	}
	return Load(certFile, keyFile, log)
}
