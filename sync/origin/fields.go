package origin

import (
	"bytes"
	"encoding/json"
	"hash/crc32"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/sync/preset"
)

// birthFields are the fields of a kind that tell who created an object. Each is
// a top-level field, or one level below it.
type birthFields struct {
	// required fields are immutable, and a create has to give them.
	required []string
	// fixed fields are immutable, and the server fills them in. An apply can
	// come to share such a field later, so they count only for other writes.
	fixed []string
	// defaults are filled in too, and can be changed. They count only all together.
	defaults []string
	// maps are the body's maps, and lists with keys, that only a create is likely to make.
	maps []string
	// counted is true if metadata.generation moves with each change to the spec.
	counted bool
}

var selected = birthFields{required: []string{"spec.selector"}}

var builtinBirthFields = map[model.GroupKind]birthFields{
	{Group: "apps", Kind: "DaemonSet"}:  selected,
	{Group: "apps", Kind: "Deployment"}: selected,
	{Group: "apps", Kind: "ReplicaSet"}: selected,
	model.StatefulSet:                   selected,
	model.Pod:                           {fixed: []string{"spec.restartPolicy", "spec.dnsPolicy"}},
	{Group: "batch", Kind: "Job"}:       {fixed: []string{"spec.completionMode"}, counted: true},
	{Group: "batch", Kind: "CronJob"}:   {defaults: []string{"spec.concurrencyPolicy", "spec.failedJobsHistoryLimit", "spec.successfulJobsHistoryLimit"}, counted: true},

	model.ConfigMap: {maps: []string{"data", "binaryData"}},
	model.Secret:    {fixed: []string{"type"}},
	model.Service:   {defaults: []string{"spec.type", "spec.sessionAffinity", "spec.internalTrafficPolicy"}},
	// The server gives each Namespace a label with its name, which is read apart.
	model.Namespace: {fixed: []string{namespaceNameLabel}},

	model.PersistentVolumeClaim: {required: []string{"spec.accessModes"}},
	model.PersistentVolume:      {fixed: []string{"spec.volumeMode"}},
	model.StorageClass:          {required: []string{"provisioner"}},
	model.PriorityClass:         {fixed: []string{"preemptionPolicy"}},
	model.RuntimeClass:          {required: []string{"handler"}},
	model.RoleBinding:           {required: []string{"roleRef"}},
	model.ClusterRoleBinding:    {required: []string{"roleRef"}},
	model.CRD:                   {required: []string{"spec.group"}},
	model.APIService:            {required: []string{"spec.group"}},
	model.IngressClass:          {required: []string{"spec.controller"}},
	model.MutatingWebhooks:      {maps: []string{"webhooks"}},
	model.ValidatingWebhooks:    {maps: []string{"webhooks"}},

	{Group: "discovery.k8s.io", Kind: "EndpointSlice"}: {required: []string{"addressType"}},

	model.Ingress: {counted: true},
	{Group: "networking.k8s.io", Kind: "NetworkPolicy"}: {counted: true},
	{Group: "policy", Kind: "PodDisruptionBudget"}:      {counted: true},
}

const namespaceNameLabel = corev1.LabelMetadataName

func hasImmutableFields(kind *model.Kind) bool {
	fields := builtinBirthFields[kind.GroupKind]
	return len(fields.required)+len(fields.fixed) > 0
}

// fieldSet is what one managedFields entry owns, down to the second level.
// A key is "f:NAME" for a field, "k:JSON" for an item of a list, and "." for the map itself.
type fieldSet struct {
	top map[string]map[string]json.RawMessage
	// metadata goes one level deeper.
	metadata map[string]map[string]struct{}
}

// parseFieldSet leaves empty an entry that does not parse, which then proves nothing.
func parseFieldSet(raw []byte) (s fieldSet) {
	if json.Unmarshal(raw, &s.top) != nil {
		return fieldSet{}
	}
	if metadata := s.top["f:metadata"]; len(metadata) > 0 {
		s.metadata = make(map[string]map[string]struct{}, len(metadata))
		for section, inner := range metadata {
			var keys map[string]struct{}
			if json.Unmarshal(inner, &keys) == nil {
				s.metadata[section] = keys
			}
		}
	}
	delete(s.top, "f:metadata")
	return s
}

func (s fieldSet) owns(path string) bool {
	if path == namespaceNameLabel {
		_, owned := s.metadata["f:labels"]["f:"+path]
		return owned
	}
	first, second, nested := strings.Cut(path, ".")
	inner, owned := s.top["f:"+first]
	if nested {
		_, owned = inner["f:"+second]
	}
	return owned
}

// madeMap tells whether a writer owns a map itself. One that has lost all its keys owns it as a leaf.
func madeMap[V any](sections map[string]map[string]V, name string) bool {
	keys, present := sections[name]
	_, dot := keys["."]
	return dot || (present && len(keys) == 0)
}

// Fields holds what each of an object's writers owns.
type Fields []fieldSet

// OfLabel returns the writers that own one.
func (f Fields) OfLabel(key string) model.WriterSet { return f.of("f:labels", "f:"+key) }

// OfAnnotation returns the writers that own one.
func (f Fields) OfAnnotation(key string) model.WriterSet { return f.of("f:annotations", "f:"+key) }

// OfOwner returns the writers that own an ownerReference.
func (f Fields) OfOwner(uid string) model.WriterSet {
	return f.of("f:ownerReferences", `k:{"uid":"`+uid+`"}`)
}

func (f Fields) of(section, key string) (writers model.WriterSet) {
	for i, set := range f[:min(len(f), model.MaxWriters)] {
		if _, owned := set.metadata[section][key]; owned {
			writers |= 1 << i
		}
	}
	return writers
}

// ReadWriters sets m.Writers, on a Meta that has its kind and generation.
func ReadWriters(m *model.Meta, entries []metav1.ManagedFieldsEntry) Fields {
	fields := make(Fields, len(entries))
	m.Writers = make([]model.Writer, len(entries))
	for i, entry := range entries {
		w := &m.Writers[i]
		w.Manager, w.Kubernetes = entry.Manager, slices.Contains(preset.Controllers, entry.Manager)
		w.Status, w.Apply = entry.Subresource == "status", entry.Operation == metav1.ManagedFieldsOperationApply
		if entry.Time != nil {
			w.Time = entry.Time.Unix()
		}
		if entry.FieldsV1 == nil {
			continue
		}
		raw := entry.FieldsV1.GetRawBytes()
		w.Fields = crc32.ChecksumIEEE(raw)
		if !w.Status || bytes.Contains(raw, []byte(`"f:metadata"`)) {
			fields[i] = parseFieldSet(raw)
		}
		if w.Status {
			fields[i].top = nil
		}
	}
	maps := fields.bodyMaps(m.Kind)
	for i := range m.Writers {
		m.Writers[i].Owns = fields[i].birthOwnership(m, m.Writers[i].Apply)
		if !m.Writers[i].Apply {
			m.Writers[i].Owns |= fields.mapOwnership(i, maps)
		}
	}
	return fields
}

func ownershipIf(owned bool, sort model.Ownership) model.Ownership {
	if owned {
		return sort
	}
	return 0
}

func (s fieldSet) birthOwnership(m *model.Meta, apply bool) model.Ownership {
	birth := builtinBirthFields[m.Kind.GroupKind]
	counted := birth.counted || (!m.Kind.Builtin && !m.Kind.Aggregated)
	lacks := func(path string) bool { return !s.owns(path) }
	return ownershipIf(len(s.top) > 0, model.OwnsBody) |
		ownershipIf(slices.ContainsFunc(birth.required, s.owns) || (!apply && slices.ContainsFunc(birth.fixed, s.owns)), model.OwnsImmutable) |
		ownershipIf(counted && m.Generation == 1 && s.owns("spec"), model.OwnsFirstSpec) |
		ownershipIf(!apply && len(birth.defaults) > 0 && !slices.ContainsFunc(birth.defaults, lacks), model.OwnsDefaults)
}

// bodyMaps returns the top-level maps that some writer has a part in. In a
// custom kind a leaf may be a scalar, so only a field with keys is known to be a map.
func (f Fields) bodyMaps(kind *model.Kind) (maps []string) {
	known := builtinBirthFields[kind.GroupKind].maps
	for _, set := range f {
		for name, keys := range set.top {
			isMap := slices.Contains(known, strings.TrimPrefix(name, "f:")) || (!kind.Builtin && len(keys) > 0)
			if isMap && !slices.Contains(maps, name) {
				maps = append(maps, name)
			}
		}
	}
	if len(maps) > 1 {
		// A kind with no status subresource has its controller write that as part of the body.
		maps = slices.DeleteFunc(maps, func(name string) bool { return name == "f:status" })
	}
	return maps
}

func (f Fields) mapOwnership(writer int, maps []string) model.Ownership {
	own := f[writer]
	owns := ownershipIf(madeMap(own.metadata, "f:labels"), model.OwnsLabelsMap) | ownershipIf(madeMap(own.metadata, "f:annotations"), model.OwnsAnnotationsMap)
	every := len(maps) > 0
	for _, name := range maps {
		made := madeMap(own.top, name)
		owns |= ownershipIf(made, model.OwnsSomeMap) | ownershipIf(!made && len(own.top[name]) > 0, model.OwnsKeysOnly)
		every = every && made
	}
	for i, other := range f {
		for name := range other.top {
			every = every && (i == writer || name == "f:status" || slices.Contains(maps, name))
		}
	}
	return owns | ownershipIf(every, model.OwnsEveryMap)
}
