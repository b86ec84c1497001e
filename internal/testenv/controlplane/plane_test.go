package controlplane

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"inventoryd.dev/inventoryd/internal/testenv/programs"
)

func TestPlane(t *testing.T) {
	began := time.Now()
	plane, err := Start(t.Context(), Options{})
	require.NoError(t, err)
	t.Cleanup(plane.Stop)
	admin := kubernetes.NewForConfigOrDie(plane.Config)
	version, err := admin.ServerVersion()
	require.NoError(t, err)
	t.Logf("Kubernetes %s started in %s", version, time.Since(began))

	whoIs := func(t *testing.T, cfg *rest.Config) authenticationv1.UserInfo {
		review, err := kubernetes.NewForConfigOrDie(cfg).AuthenticationV1().SelfSubjectReviews().
			Create(t.Context(), &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
		require.NoError(t, err)
		return review.Status.UserInfo
	}

	t.Run("the kubeconfig signs in the admin", func(t *testing.T) {
		cfg, err := clientcmd.BuildConfigFromFlags("", plane.Kubeconfig)
		require.NoError(t, err)
		assert.Equal(t, "admin", whoIs(t, cfg).Username)
	})

	t.Run("a certificate user is known by name and bound by RBAC", func(t *testing.T) {
		cfg, err := plane.CertificateUser("ada", "syncers")
		require.NoError(t, err)
		kubeconfig, err := KubeconfigFor(cfg)
		require.NoError(t, err)
		cfg, err = clientcmd.RESTConfigFromKubeConfig(kubeconfig)
		require.NoError(t, err)

		user := whoIs(t, cfg)
		assert.Equal(t, "ada", user.Username)
		assert.Contains(t, user.Groups, "syncers")
		_, err = kubernetes.NewForConfigOrDie(cfg).CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{})
		assert.True(t, apierrors.IsForbidden(err), "got %v", err)
	})

	t.Run("service account tokens are signed and accepted", func(t *testing.T) {
		issued, err := admin.CoreV1().ServiceAccounts("default").
			CreateToken(t.Context(), "default", &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		require.NoError(t, err)
		cfg := rest.AnonymousClientConfig(plane.Config)
		cfg.BearerToken = issued.Status.Token
		assert.Equal(t, "system:serviceaccount:default:default", whoIs(t, cfg).Username)
	})

	t.Run("an object without its owner is collected", func(t *testing.T) {
		configMaps := admin.CoreV1().ConfigMaps("default")
		_, err := configMaps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
			Name:            "orphan",
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "gone", UID: "gone"}},
		}}, metav1.CreateOptions{})
		require.NoError(t, err)
		assert.Eventually(t, func() bool {
			_, err := configMaps.Get(t.Context(), "orphan", metav1.GetOptions{})
			return apierrors.IsNotFound(err)
		}, time.Minute, pollInterval)
	})

	for _, rtt := range []time.Duration{0, 200 * time.Millisecond} {
		t.Run(fmt.Sprintf("a link of %s delays, cuts and mends", rtt), func(t *testing.T) {
			link, err := Delay(plane.Config, rtt)
			require.NoError(t, err)
			defer link.Close()
			client := kubernetes.NewForConfigOrDie(link.Config)
			ping := func() error {
				_, err := client.ServerVersion()
				return err
			}
			require.NoError(t, ping())
			assert.Equal(t, 1, link.Connections())

			const requests = 50
			began := time.Now()
			var pings sync.WaitGroup
			for range requests {
				pings.Go(func() { assert.NoError(t, ping()) })
			}
			pings.Wait()
			if took := time.Since(began); rtt > 0 {
				assert.GreaterOrEqual(t, took, rtt)
				assert.Less(t, took, requests*rtt/2, "delays must overlap")
			}

			link.Cut()
			assert.Zero(t, link.Connections())
			assert.Eventually(t, func() bool { return refused(ping()) }, time.Minute, pollInterval)
			link.Mend()
			require.NoError(t, ping())

			link.Close()
			link.Mend()
			assert.Eventually(t, func() bool { return refused(ping()) }, time.Minute, pollInterval)
		})
	}

	t.Run("Stop leaves nothing, and may be called again", func(t *testing.T) {
		plane.Stop()
		plane.Stop()
		assert.NoDirExists(t, plane.Dir)
		require.Len(t, plane.processes, 3)
		for _, proc := range plane.processes {
			assert.ErrorIs(t, syscall.Kill(proc.cmd.Process.Pid, 0), syscall.ESRCH)
		}
	})
}

func refused(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

func TestFailedStartQuotesTheLogAndLeavesNothing(t *testing.T) {
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	_, err := Start(t.Context(), Options{NoControllers: true, APIServerFlags: []string{"--no-such-flag"}})
	require.ErrorContains(t, err, "start kube-apiserver")
	assert.ErrorContains(t, err, "unknown flag: --no-such-flag")
	left, err := filepath.Glob(filepath.Join(temp, "inventoryd-*"))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestEtcdIsStartedAgainAfterAPortClash(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	path, err := programs.Find(t.Context(), etcd)
	require.NoError(t, err)

	// The first run alone is sent to the taken port: the last flag wins.
	plane := &Plane{Dir: t.TempDir()}
	defer plane.Stop()
	wrapper, clashed := plane.file("wrapper"), plane.file("clashed")
	script := fmt.Sprintf("#!/bin/sh\n[ -e %[1]q ] && exec %[2]q \"$@\"\n: >%[1]q\nexec %[2]q \"$@\" --listen-client-urls=http://%[3]s\n",
		clashed, path, taken.Addr())
	require.NoError(t, os.WriteFile(wrapper, []byte(script), 0o755))

	attempts := 0
	require.NoError(t, retryOnPortClash(func() error {
		attempts++
		_, err := plane.startEtcd(t.Context(), wrapper)
		return err
	}))
	assert.Equal(t, 2, attempts)
}
