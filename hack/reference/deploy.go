package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"inventoryd.dev/inventoryd/deploy/crd"
	"inventoryd.dev/inventoryd/internal/testenv/programs"
)

func chartCRD(definition []byte) func(context.Context, string) ([]byte, error) {
	return func(context.Context, string) ([]byte, error) {
		return append([]byte("# "+notice+"\n"), bytes.TrimPrefix(definition, []byte("---\n"))...), nil
	}
}

// chartAlerts is a copy because a chart reads nothing outside its folder.
func chartAlerts(_ context.Context, root string) ([]byte, error) {
	rules, err := os.ReadFile(filepath.Join(root, "deploy/alerts.yaml"))
	return append([]byte("# "+notice+"\n"), rules...), err
}

const manifestHead = "# " + notice + `
#
# The chart with its defaults. Deleting all of this file deletes the namespace, and with
# it the inventory's volume and the TrackedClusters. docs/install.md says how to keep them.
apiVersion: v1
kind: Namespace
metadata:
  name: inventoryd-system
`

// noise is comments and blank lines, which also differ between versions of Helm.
var noise = regexp.MustCompile(`(?m)^(#.*)?\n`)

func manifest(ctx context.Context, root string) ([]byte, error) {
	helm, err := programs.Find(ctx, "helm")
	if err != nil {
		return nil, err
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, helm, "template", "inventoryd", filepath.Join(root, "deploy/chart"),
		"--namespace=inventoryd-system", "--no-hooks", "--kube-version=1.29.0")
	cmd.Env, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+os.DevNull), &stderr
	rendered, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("helm template: %w: %s", err, stderr.String())
	}
	return fmt.Appendf(nil, "%s%s%s%s", manifestHead, crd.TrackedClusters, crd.RemovalPolicies, noise.ReplaceAll(rendered, nil)), nil
}
