package kube

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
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
		return nil, fmt.Errorf("it is not a valid kubeconfig: %s", whereItBreaks(text, err))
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

var (
	yamlLine  = regexp.MustCompile(`yaml: (?:unmarshal errors:\s+)?line (\d+):`)
	typeField = regexp.MustCompile(`into Go struct field \w*\.([\w.-]+) of type`)
)

// whereItBreaks takes only the place from a parser's error, since the rest may quote a credential.
// clientcmd flattens some of these errors to text, so their types cannot be asked.
func whereItBreaks(text []byte, err error) string {
	line, field := yamlLine.FindStringSubmatch(err.Error()), typeField.FindStringSubmatch(err.Error())
	_, notBase64 := base64.StdEncoding.DecodeString(string(bytes.TrimSpace(text)))
	switch {
	case line != nil:
		return "its YAML breaks at or just after line " + line[1]
	case strings.Contains(err.Error(), "yaml: "):
		return "its YAML breaks in line 1, or has a bad character, alias or tag"
	case field != nil:
		return "its field " + field[1] + " has the wrong type"
	case errors.As(err, new(base64.CorruptInputError)):
		return "certificate-authority-data, client-certificate-data or client-key-data is not base64"
	case notBase64 == nil:
		return "it is one word, as a token is, or a file that was base64-encoded twice"
	}
	return "it has to be a YAML map with apiVersion v1 and kind Config"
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
