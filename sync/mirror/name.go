package mirror

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/match"
)

// layout says what one cluster's copies are called, and what they hold. It is plain data.
type layout struct {
	cluster model.Key
	copyID  string
	same    bool
	// resources are the spec's, and kinds what they stand for on the target.
	resources []string
	kinds     map[model.GroupKind]bool
	// home is inventoryd's own namespace, if that is on the target.
	home string
}

func layoutOf(cluster model.Key, spec *v1alpha1.Sync, home string) layout {
	l := layout{cluster: cluster, copyID: match.CopyID(cluster), same: spec.Naming == v1alpha1.NamingSame, resources: spec.Resources, home: home}
	if len(l.resources) == 0 {
		l.resources = []string{defaultResource}
	}
	return l
}

// place returns the name of a source's copy.
func (l *layout) place(kind model.GroupKind, namespace, name string) model.Ref {
	if l.same {
		return kind.Named(namespace, name)
	}
	ref := kind.Named("", translated(l.cluster, namespace, name))
	if namespace != "" {
		ref.Namespace = l.cluster.Namespace
	}
	return ref
}

const (
	// longestName is a CronJob's, the shortest limit of any kind.
	longestName = 52
	// digestLength characters hold 80 bits.
	digestLength   = 16
	longestCluster = 16
)

// translated returns a DNS-1035 label, which every kind with free names accepts.
// The digest alone tells copies apart, and the rest is for people. The kind is
// not in it, since a Service and its Endpoints have to share a name.
func translated(cluster model.Key, namespace, name string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", cluster.Namespace, cluster.Name, namespace, name))
	stem := label(cluster.Name, longestCluster) + "-" + name
	if stem[0] < 'a' || strings.HasPrefix(stem, "system-") || strings.HasPrefix(stem, "kube-") {
		stem = "x" + stem
	}
	return label(stem, longestName-digestLength-1) + "-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:digestLength])
}

func label(text string, longest int) string {
	text = strings.Map(func(r rune) rune {
		if (r >= 'a' && r <= 'z') || (r >= '0' && r <= '9') {
			return r
		}
		return '-'
	}, strings.ToLower(text))
	return strings.TrimRight(text[:min(len(text), longest)], "-")
}
