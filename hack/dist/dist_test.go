package main

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBadInputIsRefusedBeforeAnyWork(t *testing.T) {
	for want, args := range map[string][]string{
		"cannot be an image's tag": {"v1 -X main.x=y", "linux/amd64"},
		"at least one platform":    {"v1"},
		`"windows/amd64" is no`:    {"v1", "linux/amd64", "windows/amd64"},
		"the top of the checkout":  {"v1", "linux/amd64"},
	} {
		r := release{version: args[0], out: filepath.Join(t.TempDir(), "out")}
		assert.ErrorContains(t, r.build(args[1:]), want)
		assert.NoDirExists(t, r.out)
	}
}

func TestTheImageIsValidAndReproducibleAndHasEachPlatformsBinary(t *testing.T) {
	r, binaries := release{version: "v1.2.3"}, []binary{{"linux", "amd64", []byte("amd64")}, {"linux", "arm64", []byte("arm64")}}
	content, err := r.image(binaries, t.TempDir())
	require.NoError(t, err)
	again, err := r.image(binaries, t.TempDir())
	require.NoError(t, err)
	assert.True(t, bytes.Equal(content, again))

	dir := t.TempDir()
	unpack := exec.CommandContext(t.Context(), "tar", "-xf", "-")
	unpack.Dir, unpack.Stdin, unpack.Stderr = dir, bytes.NewReader(content), os.Stderr
	require.NoError(t, unpack.Run())
	top, err := layout.ImageIndexFromPath(dir)
	require.NoError(t, err)
	require.NoError(t, validate.Index(top))
	tags, err := top.IndexManifest()
	require.NoError(t, err)
	require.Len(t, tags.Manifests, 1)
	assert.Equal(t, "inventoryd:v1.2.3", tags.Manifests[0].Annotations["org.opencontainers.image.ref.name"])
	index, err := top.ImageIndex(tags.Manifests[0].Digest)
	require.NoError(t, err)
	platforms, err := index.IndexManifest()
	require.NoError(t, err)
	require.Len(t, platforms.Manifests, 2)

	for _, platform := range platforms.Manifests {
		image, err := index.Image(platform.Digest)
		require.NoError(t, err)
		config, err := image.ConfigFile()
		require.NoError(t, err)
		assert.Equal(t, "65532:65532", config.Config.User)
		files := unpacked(t, mutate.Extract(image))
		assert.Equal(t, platform.Platform.Architecture, string(files[config.Config.Entrypoint[0]]))
		assert.True(t, x509.NewCertPool().AppendCertsFromPEM(files["/etc/ssl/certs/ca-certificates.crt"]))
	}
}

func unpacked(t *testing.T, content io.ReadCloser) map[string][]byte {
	defer content.Close()
	files := map[string][]byte{}
	for members := tar.NewReader(content); ; {
		header, err := members.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		files["/"+header.Name], err = io.ReadAll(members)
		require.NoError(t, err)
	}
}
