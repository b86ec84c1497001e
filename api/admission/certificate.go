package admission

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"
)

const (
	authorityFile = "webhook-ca.pem"
	year          = 365 * 24 * time.Hour
	// An authority is replaced at a start in the second half of its life, so no run outlasts one.
	authorityLife = 20 * year
	leafLife      = 30 * 24 * time.Hour
	// clockSkew allows for an API server whose clock is behind.
	clockSkew = 24 * time.Hour
)

// authority signs the serving certificate. The registration trusts the
// authority, so a renewal changes nothing on the API server.
type authority struct {
	tls.Certificate
	bundle []byte
	// token ends the webhook's path. The API server shows no certificate of its
	// own, and whoever can pose as it can schedule a removal.
	token string
	host  string
	now   func() time.Time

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
		if text, err = newAuthority(now()); err != nil {
			return nil, err
		}
		// A torn file is a damaged one, which the next start replaces.
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return nil, err
		}
		if pair, err = tls.X509KeyPair(text, text); err != nil {
			return nil, err
		}
	}
	secret := sha256.Sum256(text)
	return &authority{
		Certificate: pair, bundle: encode("CERTIFICATE", pair.Leaf.Raw), token: hex.EncodeToString(secret[:16]), host: host, now: now,
	}, nil
}

// fresh is true in the first half of a certificate's life.
func fresh(c *x509.Certificate, now time.Time) bool {
	return !now.Before(c.NotBefore) && now.Sub(c.NotBefore) < c.NotAfter.Sub(now)
}

func newAuthority(now time.Time) ([]byte, error) {
	made, err := issue(&x509.Certificate{
		Subject: pkix.Name{CommonName: "inventoryd admission"}, NotBefore: now.Add(-clockSkew), NotAfter: now.Add(authorityLife),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}, nil)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(made.PrivateKey)
	return append(encode("CERTIFICATE", made.Leaf.Raw), encode("PRIVATE KEY", key)...), err
}

// certificate returns the one to serve, renewed if it is due.
func (a *authority) certificate(*tls.ClientHelloInfo) (_ *tls.Certificate, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := a.now(); a.leaf == nil || !fresh(a.leaf.Leaf, now) {
		template := &x509.Certificate{
			Subject: pkix.Name{CommonName: "inventoryd"}, NotBefore: now.Add(-clockSkew), NotAfter: now.Add(leafLife),
			KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		}
		if ip := net.ParseIP(a.host); ip != nil {
			template.IPAddresses = []net.IP{ip}
		} else {
			template.DNSNames = []string{a.host}
		}
		a.leaf, err = issue(template, &a.Certificate)
	}
	return a.leaf, err
}

// issue makes a key and its certificate, which signs itself if signer is nil.
func issue(template *x509.Certificate, signer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if signer == nil {
		signer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, nil
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}
