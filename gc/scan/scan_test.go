package scan

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/internal/testenv/controlplane"
	"inventoryd.dev/inventoryd/internal/testenv/world"
)

func TestMain(m *testing.M) { world.Main(m) }

var objects = flag.Int("objects", 100_000, "how many objects BenchmarkScan lists")

// BenchmarkScan compares the binary with a bare list of every kind's metadata.
// The objects are the copies of 100 vclusters, of which ever more are gone.
func BenchmarkScan(b *testing.B) {
	const clusters = 100
	k, binary := world.Own(b, controlplane.Options{NoControllers: true}), world.Binary(b)
	var anchors []*world.Object
	for range clusters {
		anchors = append(anchors, k.Create(world.Make("v1", "Service", k.NewNamespace(), "dev").With("spec: {clusterIP: None}")))
	}
	var g errgroup.Group
	g.SetLimit(32)
	for i := range *objects {
		g.Go(func() error {
			name := fmt.Sprintf("settings-%d-x-default-x-dev", i)
			_, err := k.Conn.Typed().CoreV1().ConfigMaps(anchors[i%clusters].GetNamespace()).Create(b.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{
					Name: name, Labels: map[string]string{"vcluster.loft.sh/managed-by": "dev", "vcluster.loft.sh/namespace": "default"},
					Annotations: map[string]string{"vcluster.loft.sh/object-name": name, "vcluster.loft.sh/object-namespace": "default"},
				},
				Data: map[string]string{"key": "value"},
			}, metav1.CreateOptions{FieldManager: "vcluster"})
			return err
		})
	}
	require.NoError(b, g.Wait())
	time.Sleep(settleTime)

	var removed int
	for _, gone := range []int{1, 10, clusters} {
		k.Delete(anchors[removed:gone]...)
		removed = gone
		b.Run(fmt.Sprint(gone, "-percent-leaked"), func(b *testing.B) {
			var listing, scanning time.Duration
			var peak int64
			for b.Loop() {
				listing += bareList(b, k.Conn)
				// A child's peak starts at its parent's, so the output stays out of this process.
				out, err := os.Create(filepath.Join(b.TempDir(), "leaks.json"))
				require.NoError(b, err)
				cmd := exec.CommandContext(b.Context(), binary, "scan", "-o", "json", "--kubeconfig", k.Kubeconfig)
				cmd.Stdout = out
				start := time.Now()
				require.NoError(b, cmd.Run())
				scanning += time.Since(start)
				require.Equal(b, *objects/clusters*gone, countLeaks(b, out))
				peak = max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			if runtime.GOOS != "darwin" {
				peak <<= 10 // from KiB
			}
			b.ReportMetric(float64(scanning)/float64(listing), "x-list")
			b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
		})
	}
}

func bareList(b *testing.B, conn *kube.Conn) time.Duration {
	start := time.Now()
	catalog, err := conn.Discover(b.Context(), nil)
	require.NoError(b, err)
	for _, kind := range (&scanner{catalog: catalog}).kinds() {
		require.NoError(b, list(b.Context(), conn, kind, "", func([]metav1.PartialObjectMetadata) {}))
	}
	return time.Since(start)
}

func countLeaks(b *testing.B, out *os.File) (n int) {
	defer out.Close()
	_, err := out.Seek(0, io.SeekStart)
	require.NoError(b, err)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		n += bytes.Count(lines.Bytes(), []byte(`"untracked"`))
	}
	return n
}
