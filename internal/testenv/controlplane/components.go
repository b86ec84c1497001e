package controlplane

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	"inventoryd.dev/inventoryd/internal/pki"
)

const (
	etcd              = "etcd"
	apiServer         = "kube-apiserver"
	controllerManager = "kube-controller-manager"
)

// startEtcd returns the URL for clients.
func (p *Plane) startEtcd(ctx context.Context, path string) (string, error) {
	clientAddress, err := FreeAddress()
	if err != nil {
		return "", err
	}
	peerAddress, err := FreeAddress()
	if err != nil {
		return "", err
	}
	clientURL, peerURL := "http://"+clientAddress, "http://"+peerAddress
	// After a port clash another plane's etcd could answer; the name tells.
	member := rand.Text()
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

	p.etcdDir = p.file("etcd-" + member)
	return clientURL, p.run(ctx, command{
		name: etcd,
		path: path,
		args: []string{
			"--name=" + member,
			"--data-dir=" + p.etcdDir,
			"--listen-client-urls=" + clientURL,
			"--advertise-client-urls=" + clientURL,
			"--listen-peer-urls=" + peerURL,
			"--initial-advertise-peer-urls=" + peerURL,
			"--initial-cluster=" + member + "=" + peerURL,
			// A lone member still waits out an election before it serves.
			"--heartbeat-interval=10",
			"--election-timeout=100",
			// Revisions stay until a compaction, five minutes later, so churn
			// on 100,000 objects can pass the default of 2 GiB.
			"--quota-backend-bytes=" + strconv.FormatInt(8<<30, 10),
		},
		// As variables, because an etcd that lacks these only warns.
		env: []string{
			"ETCD_UNSAFE_NO_FSYNC=true", // the data never outlives the process
			"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH,
		},
		ready: func(ctx context.Context) error { return expect(ctx, client, peerURL+"/members", member) },
	})
}

func (p *Plane) startAPIServer(ctx context.Context, path, etcdURL string, flags []string) error {
	address, err := FreeAddress()
	if err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	p.Config = &rest.Config{
		Host:            "https://" + address,
		BearerToken:     p.token,
		TLSClientConfig: rest.TLSClientConfig{CAData: pki.PEM(p.authority)},
		QPS:             -1,
	}
	kubeconfig, err := KubeconfigFor(p.Config)
	if err != nil {
		return err
	}
	if err := os.WriteFile(p.Kubeconfig, kubeconfig, 0o600); err != nil {
		return err
	}

	return p.run(ctx, command{
		name: apiServer,
		path: path,
		args: append([]string{
			"--etcd-servers=" + etcdURL,
			"--bind-address=" + host,
			"--advertise-address=" + host,
			"--secure-port=" + port,
			"--cert-dir=" + p.Dir,
			"--tls-cert-file=" + p.file(servingCertFile),
			"--tls-private-key-file=" + p.file(servingKeyFile),
			"--client-ca-file=" + p.file(authorityFile),
			"--token-auth-file=" + p.file(tokensFile),
			"--authorization-mode=RBAC",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file=" + p.file(signingKeyFile),
			"--service-account-signing-key-file=" + p.file(signingKeyFile),
			"--service-cluster-ip-range=10.96.0.0/16",
			// Endpoints may not hold a loopback address.
			"--endpoint-reconciler-type=none",
			"--allow-privileged",
		}, flags...),
		// The system namespaces are made in the background, even after readyz.
		ready: p.serves("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"),
	})
}

func (p *Plane) startControllerManager(ctx context.Context, path string) error {
	return p.run(ctx, command{
		name: controllerManager,
		path: path,
		args: []string{
			"--kubeconfig=" + p.Kubeconfig,
			"--secure-port=0",
			"--leader-elect=false",
			"--service-account-private-key-file=" + p.file(signingKeyFile),
			"--root-ca-file=" + p.file(authorityFile),
			// The default of 20 a second would pace garbage collection.
			"--kube-api-qps=5000",
			"--kube-api-burst=10000",
			// It creates this folder, by default under /usr.
			"--flex-volume-plugin-dir=" + p.file("flexvolume"),
		},
		ready: p.serves("/api/v1/namespaces/default/serviceaccounts/default"),
	})
}

// serves returns a check that the admin can get every one of the paths.
func (p *Plane) serves(paths ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		client, err := rest.HTTPClientFor(p.Config)
		if err != nil {
			return err
		}
		for _, path := range paths {
			if err := expect(ctx, client, p.Config.Host+path, ""); err != nil {
				return err
			}
		}
		return nil
	}
}

// expect fails unless url answers 200 with text in its body.
func expect(ctx context.Context, client *http.Client, url, text string) error {
	// Whatever else holds the port may never answer.
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	if resp.StatusCode != http.StatusOK || !strings.Contains(string(body), text) {
		return fmt.Errorf("%s answered %s: %.200q", url, resp.Status, body)
	}
	return nil
}
