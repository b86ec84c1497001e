// Package pki makes keys and certificates. It uses no network or disk.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"k8s.io/client-go/util/keyutil"
)

// clockSkew allows for a peer whose clock is behind.
const clockSkew = 24 * time.Hour

// Request describes a certificate.
type Request struct {
	Name   string
	Groups []string
	// Hosts are the names and addresses of a server. With none, the certificate is a client's.
	Hosts []string
	Now   time.Time
	Life  time.Duration
}

// Issue makes a key and its certificate. With no signer the certificate signs
// itself, and can sign others. The key is ECDSA, since RSA keys are slow to make.
func Issue(r Request, signer *tls.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: r.Name, Organization: r.Groups},
		NotBefore: r.Now.Add(-clockSkew), NotAfter: r.Now.Add(r.Life), KeyUsage: x509.KeyUsageDigitalSignature,
	}
	for _, host := range r.Hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	if len(r.Hosts) > 0 {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	} else if signer != nil {
		template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
	}
	if signer == nil {
		template.IsCA, template.BasicConstraintsValid = true, true
		template.KeyUsage |= x509.KeyUsageCertSign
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

// IssuePEM is Issue for a caller that writes files.
func IssuePEM(r Request, signer *tls.Certificate) (certificate, key []byte, err error) {
	made, err := Issue(r, signer)
	if err != nil {
		return nil, nil, err
	}
	key, err = keyutil.MarshalPrivateKeyToPEM(made.PrivateKey)
	return PEM(made), key, err
}

// PEM encodes a certificate, without its key.
func PEM(c *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Leaf.Raw})
}
