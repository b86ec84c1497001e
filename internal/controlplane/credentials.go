package controlplane

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"os"

	"k8s.io/client-go/rest"
)

const (
	authorityFile   = "ca.crt"
	servingCertFile = "serving.crt"
	servingKeyFile  = "serving.key"
	signingKeyFile  = "service-accounts.key"
	tokensFile      = "tokens.csv"
)

func (p *Plane) writeCredentials() (err error) {
	if p.authority, err = newAuthority(); err != nil {
		return err
	}
	servingCert, servingKey, err := p.authority.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: apiServer},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	if err != nil {
		return err
	}
	_, signingKey, err := newKey()
	if err != nil {
		return err
	}
	p.token = rand.Text()
	for name, content := range map[string][]byte{
		authorityFile:   p.authority.certPEM,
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
	cert, key, err := p.authority.issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: groups},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, fmt.Errorf("issue a certificate to %s: %w", name, err)
	}
	cfg := rest.AnonymousClientConfig(p.Config)
	cfg.CertData, cfg.KeyData = cert, key
	return cfg, nil
}
