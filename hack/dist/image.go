package main

import (
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is the one that the chart runs as.
const user = 65532

// image returns an OCI layout as a tar, with one tag for all the platforms. dir is for its work.
func (r *release) image(binaries []binary, dir string) ([]byte, error) {
	var index v1.ImageIndex = empty.Index
	for _, b := range binaries {
		image, err := r.imageOf(b)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: b.os, Architecture: b.arch}}})
	}
	tag := map[string]string{"org.opencontainers.image.ref.name": "inventoryd:" + r.version}
	if _, err := layout.Write(dir, mutate.AppendManifests(empty.Index, mutate.IndexAddendum{Add: index, Descriptor: v1.Descriptor{Annotations: tag}})); err != nil {
		return nil, err
	}
	files, err := read(os.DirFS(dir), "*")
	if err != nil {
		return nil, err
	}
	return archive("", files)
}

func (r *release) imageOf(b binary) (v1.Image, error) {
	var files []file
	for _, folder := range []string{"etc/", "etc/ssl/", "etc/ssl/certs/", "usr/", "usr/bin/", "var/", "var/lib/"} {
		files = append(files, file{name: folder, mode: 0o755})
	}
	files = append(files, file{name: "var/lib/inventoryd/", mode: 0o700, owner: user}, file{name: "etc/ssl/certs/ca-certificates.crt", mode: 0o644, content: publicRoots()})
	content, err := archive("", append(files, b.files("usr/bin/")...))
	if err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content)), nil }, tarball.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: b.os, Architecture: b.arch, Created: v1.Time{Time: stamp}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/usr/bin/inventoryd"}, User: fmt.Sprintf("%d:%d", user, user), Env: []string{"PATH=/usr/bin"},
			Labels: map[string]string{"org.opencontainers.image.title": "inventoryd", "org.opencontainers.image.version": r.version},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// publicRoots are Mozilla's, for a target whose kubeconfig names no authority, as behind a public proxy.
func publicRoots() (certificates []byte) {
	for root := range bundle.Roots() {
		// A file cannot say that a root is trusted only in part.
		if root.Constraint == nil {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return certificates
}
