package protect

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"inventoryd.dev/inventoryd/internal/pki"
)

const (
	authorityFile = "webhook-ca.pem"
	year          = 365 * 24 * time.Hour
	// An authority is replaced at a start in the second half of its life, so no run outlasts one.
	authorityLife = 20 * year
	leafLife      = 30 * 24 * time.Hour
)

// authority signs the serving certificate. The registration trusts the
// authority, so a renewal changes nothing on the API server.
type authority struct {
	tls.Certificate
	bundle []byte
	host   string
	now    func() time.Time

	mu   sync.Mutex
	leaf *tls.Certificate
}

// loadAuthority makes a new one if the folder's is missing, damaged or old.
func loadAuthority(dir, host string, now func() time.Time) (*authority, error) {
	path := filepath.Join(dir, authorityFile)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	pair, err := tls.X509KeyPair(text, text)
	if err != nil || !pair.Leaf.IsCA || !fresh(pair.Leaf, now()) {
		certificate, key, err := pki.IssuePEM(pki.Request{Name: "inventoryd admission", Now: now(), Life: authorityLife}, nil)
		if err != nil {
			return nil, err
		}
		text = slices.Concat(certificate, key)
		// A torn file is a damaged one, which the next start replaces.
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return nil, err
		}
		pair, err = tls.X509KeyPair(text, text)
		if err != nil {
			return nil, err
		}
	}
	return &authority{Certificate: pair, bundle: pki.PEM(&pair), host: host, now: now}, nil
}

// fresh is true in the first half of a certificate's life.
func fresh(c *x509.Certificate, now time.Time) bool {
	return !now.Before(c.NotBefore) && now.Sub(c.NotBefore) < c.NotAfter.Sub(now)
}

// certificate returns the one to serve, renewed if it is due.
func (a *authority) certificate(*tls.ClientHelloInfo) (_ *tls.Certificate, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := a.now(); a.leaf == nil || !fresh(a.leaf.Leaf, now) {
		a.leaf, err = pki.Issue(pki.Request{Name: "inventoryd", Hosts: []string{a.host}, Now: now, Life: leafLife}, &a.Certificate)
	}
	return a.leaf, err
}
