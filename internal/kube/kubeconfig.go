package kube

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// ConfigFromKubeconfig reads a kubeconfig that someone else supplied, so it may
// run no program and read no file. server, if set, overrides its address. No
// error quotes the kubeconfig.
func ConfigFromKubeconfig(data []byte, server string) (*rest.Config, error) {
	text, err := io.ReadAll(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, errors.New("it is not text")
	}
	file, err := clientcmd.Load(text)
	if err != nil {
		return nil, errors.New("it is not a valid kubeconfig")
	}
	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		for name := range file.Contexts {
			file.CurrentContext = name
		}
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil || file.Clusters[current.Cluster] == nil || file.AuthInfos[current.AuthInfo] == nil {
		return nil, errors.New("its current-context does not lead to a cluster and a user")
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	for _, field := range []struct {
		name string
		set  bool
	}{
		{"exec", user.Exec != nil}, {"auth-provider", user.AuthProvider != nil}, {"tokenFile", user.TokenFile != ""},
		{"client-certificate", user.ClientCertificate != ""}, {"client-key", user.ClientKey != ""},
		{"certificate-authority", cluster.CertificateAuthority != ""},
	} {
		if field.set {
			return nil, fmt.Errorf("it uses %s, and may not run programs or read files: embed a token or certificates", field.name)
		}
	}
	if server != "" {
		cluster.Server = server
	}
	if err := checkAddress(cluster.Server); err != nil {
		return nil, err
	}
	user.Token = strings.TrimSpace(user.Token)
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, errors.New("its cluster or user is incomplete")
	}
	return config, nil
}

// ConfigFromToken returns the configuration for a bearer token.
func ConfigFromToken(token, ca []byte, server string) (*rest.Config, error) {
	if server == "" {
		return nil, errors.New("it has no address: set target.server")
	}
	if err := checkAddress(server); err != nil {
		return nil, err
	}
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	return &rest.Config{Host: server, BearerToken: string(bytes.TrimSpace(token)), TLSClientConfig: rest.TLSClientConfig{CAData: bytes.TrimSpace(ca)}}, nil
}

// checkAddress refuses a credential in an address, which every error would quote.
func checkAddress(server string) error {
	if strings.ContainsAny(server, "@?") {
		return errors.New("its server's address holds a user, a password or a query: put credentials under its user")
	}
	return nil
}
