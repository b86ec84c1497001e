// Package login lets a user prove to a daemon who they are, without showing it
// a credential.
//
// The user picks a secret, and creates a CertificateSigningRequest that is named
// for the secret's digest. Nobody signs it: what counts is that the API server
// writes the requester's name and groups into it, however they signed in. The
// user then sends the secret, and the daemon looks the request up. The digest
// covers the daemon's name too, so a Service that poses as one daemon gets
// nothing that another would take.
package login

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/api/v1alpha1"
)

const (
	// Header carries the secret. The API server's proxy would drop Authorization.
	Header = "X-Inventoryd-Login"
	// Signer is the signerName of the requests.
	Signer = v1alpha1.Group + "/login"
	// Lifetime is how long a secret serves, from the creation of its request.
	Lifetime = 5 * time.Minute
)

// Daemon names one by its --namespace and --shard.
type Daemon struct{ Namespace, Shard string }

// Service is the name of the daemon's.
func (d Daemon) Service() string {
	if d.Shard == "" {
		return v1alpha1.AppName
	}
	return v1alpha1.AppName + "-" + d.Shard
}

func (d Daemon) String() string { return d.Namespace + "/" + d.Service() }

// RequestName is the name of the request that stands for a secret.
func (d Daemon) RequestName(secret string) string {
	return fmt.Sprintf("inventoryd-login-%x", sha256.Sum256([]byte(d.String()+"\x00"+secret)))
}

// NewRequest returns a secret, and the request that the user has to create for it.
func (d Daemon) NewRequest() (secret string, _ *certificatesv1.CertificateSigningRequest, err error) {
	// The key is thrown away, so a certificate would serve no one.
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return "", nil, err
	}
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "inventoryd login"}}, key)
	if err != nil {
		return "", nil, err
	}
	secret = rand.Text()
	return secret, &certificatesv1.CertificateSigningRequest{
		ObjectMeta: metav1.ObjectMeta{Name: d.RequestName(secret)},
		Spec: certificatesv1.CertificateSigningRequestSpec{
			SignerName: Signer, Usages: []certificatesv1.KeyUsage{certificatesv1.UsageDigitalSignature},
			Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}),
		},
	}, nil
}

// Requester returns who created a request, and for how much longer it proves
// that. It proves nothing unless that time is positive.
func Requester(request *certificatesv1.CertificateSigningRequest, now time.Time) (authenticationv1.UserInfo, time.Duration) {
	spec := request.Spec
	if spec.SignerName != Signer || spec.Username == "" {
		return authenticationv1.UserInfo{}, 0
	}
	user := authenticationv1.UserInfo{Username: spec.Username, UID: spec.UID, Groups: spec.Groups, Extra: map[string]authenticationv1.ExtraValue{}}
	for key, values := range spec.Extra {
		user.Extra[key] = authenticationv1.ExtraValue(values)
	}
	return user, min(Lifetime, request.CreationTimestamp.Add(Lifetime).Sub(now))
}
