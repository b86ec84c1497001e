package controlplane

import (
	"crypto/rand"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/keyutil"

	"inventoryd.dev/inventoryd/internal/pki"
)

const (
	authorityFile   = "ca.crt"
	servingCertFile = "serving.crt"
	servingKeyFile  = "serving.key"
	signingKeyFile  = "service-accounts.key"
	tokensFile      = "tokens.csv"
)

const year = 365 * 24 * time.Hour

func (p *Plane) writeCredentials() (err error) {
	p.authority, err = pki.Issue(pki.Request{Name: "inventoryd control plane", Now: time.Now(), Life: year}, nil)
	if err != nil {
		return err
	}
	servingCert, servingKey, err := pki.IssuePEM(pki.Request{Name: apiServer, Hosts: []string{"localhost", "127.0.0.1"}, Now: time.Now(), Life: year}, p.authority)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	p.token = rand.Text()
	for name, content := range map[string][]byte{
		authorityFile:   pki.PEM(p.authority),
		servingCertFile: servingCert,
		servingKeyFile:  servingKey,
		signingKeyFile:  signingKey,
		tokensFile:      []byte(p.token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(p.file(name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// CertificateUser returns a config that signs in with a client certificate.
// The user may do only what RBAC grants to the name or the groups.
func (p *Plane) CertificateUser(name string, groups ...string) (*rest.Config, error) {
	cert, key, err := pki.IssuePEM(pki.Request{Name: name, Groups: groups, Now: time.Now(), Life: year}, p.authority)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate to %s: %w", name, err)
	}
	cfg := rest.AnonymousClientConfig(p.Config)
	cfg.CertData, cfg.KeyData = cert, key
	return cfg, nil
}
