// Package undo keeps the manifests of what inventoryd deletes, and puts objects
// back from them. The daemon uses an Archive, which writes only to its folder
// and to one Secret. The command line uses a Restoration, which only creates.
package undo

import (
	"bytes"
	"fmt"
	"slices"

	"inventoryd.dev/inventoryd/internal/kube"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// Manifest is one version of one object. The numbers in its tags are the format of the archive's files.
type Manifest struct {
	model.Ref       `cbor:"1,keyasint"`
	Version         string `cbor:"2,keyasint"`
	Resource        string `cbor:"3,keyasint"`
	ResourceVersion string `cbor:"4,keyasint"`
	// Server is the identity of the API server that held it.
	Server string `cbor:"5,keyasint"`
	// Credential is the Secret by which that server was reached, unless it is inventoryd's own.
	Credential *model.Ref `cbor:"6,keyasint,omitempty"`
	// Remade is true of what a controller makes again.
	Remade      bool `cbor:"7,keyasint,omitempty"`
	Incarnation int  `cbor:"8,keyasint,omitempty"`
	// Body is the object in JSON, as the server had it.
	Body []byte `cbor:"9,keyasint"`
}

// ManifestOf returns that of one version of an object, given as an item of a list.
func ManifestOf(m *model.Meta, server, resourceVersion string, item []byte) Manifest {
	// The items of a built-in kind's list do not say what they are, and start with their metadata.
	if bytes.HasPrefix(item, []byte(`{"metadata":`)) {
		item = append(fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,`, kube.GVR(m.Kind).GroupVersion(), m.Kind.Kind), item[1:]...)
	}
	return Manifest{Ref: m.Ref(), Version: m.Kind.Version, Resource: m.Kind.Resource, ResourceVersion: resourceVersion, Server: server, Remade: Remade(m), Body: item}
}

func (m *Manifest) kind() *model.Kind {
	return &model.Kind{GroupKind: m.GroupKind(), Version: m.Version, Resource: m.Resource, Namespaced: m.Namespace != ""}
}

// Remade tells whether Kubernetes or the platform makes an object again, once what it came from is back.
func Remade(m *model.Meta) bool {
	written := slices.ContainsFunc(m.Writers, model.Writer.Counts)
	if preset.IsFixture(m) {
		return !written || m.Name != "default" // people give that account their pull secrets
	}
	controlled := slices.ContainsFunc(m.Owners, func(o model.Owner) bool { return o.Controller })
	byKubernetes := slices.ContainsFunc(m.Writers, func(w model.Writer) bool { return w.Kubernetes && !w.Status })
	// A new volume would be an empty one, which is not the same made again.
	return (controlled || m.Is(model.Endpoints)) && byKubernetes && !written && !m.Kind.IsVolume()
}
