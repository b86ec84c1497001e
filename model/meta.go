package model

import (
	"hash/maphash"
	"strings"
	"unique"
)

// Mark is the digest of one label or annotation. Rules only test for equality,
// so no value, secret or not, has to be kept. A digest means nothing outside
// this process.
type Mark uint64

var seed = maphash.MakeSeed()

// Label returns a label's mark.
func Label(key, value string) Mark { return Digest("label", key, value) }

// Annotation returns an annotation's mark.
func Annotation(key, value string) Mark { return Digest("annotation", key, value) }

// Digest returns the mark of any named value.
func Digest(sort, key, value string) Mark {
	return Mark(maphash.Comparable(seed, [3]string{sort, key, value}))
}

// WriterSet has bit i set for Writers[i].
type WriterSet uint64

// MaxWriters is how many managedFields entries a WriterSet can tell apart.
const MaxWriters = 64

// Has tells whether the set holds Writers[i].
func (s WriterSet) Has(i int) bool { return i < MaxWriters && s&(1<<i) != 0 }

// Field is a label or annotation and the writers that own it.
type Field struct {
	Mark    Mark
	Writers WriterSet
}

// Writer is one managedFields entry.
type Writer struct {
	Manager string
	// Time is that of its latest write, in Unix seconds.
	Time int64
	// Fields is a digest of what it owns.
	Fields uint32
	Owns   Ownership
	// Status is true for an entry of the status subresource, Apply for one of
	// server-side apply, and Kubernetes for one of Kubernetes' own controllers.
	Status, Apply, Kubernetes bool
}

// Ownership says which sorts of field a writer owns.
type Ownership uint16

// The sorts.
const (
	// OwnsBody is for anything outside metadata.
	OwnsBody Ownership = 1 << iota
	// OwnsImmutable is for a field that has been as it is since the object was created.
	OwnsImmutable
	// OwnsFirstSpec is for any part of a spec that has never been changed.
	OwnsFirstSpec
	// OwnsDefaults is for all the fields that the server fills in at a create.
	OwnsDefaults
	// OwnsSomeMap is for a map of the body itself, as opposed to its keys.
	// OwnsEveryMap is for all of them, with no body elsewhere that another writer owns.
	OwnsSomeMap
	OwnsEveryMap
	// OwnsKeysOnly is for keys in a map of the body, without the map.
	OwnsKeysOnly
	// OwnsLabelsMap and OwnsAnnotationsMap are for those maps themselves.
	OwnsLabelsMap
	OwnsAnnotationsMap
)

// Has tells whether the writer owns any of these sorts.
func (w Writer) Has(sorts Ownership) bool { return w.Owns&sorts != 0 }

// Counts tells whether the entry says anything about who made the object.
func (w Writer) Counts() bool { return !w.Status && !w.Kubernetes }

// Owner is one ownerReference.
type Owner struct {
	UID        string
	Writers    WriterSet
	Controller bool
}

// Mention is a sign, other than an ownerReference, that an object comes from
// another: a deployer's mark, a Secret's Certificate, a volume's claim.
type Mention struct {
	// Target has no Kind for a deployer that keeps no object. A fleet's objects share few targets.
	Target unique.Handle[Ref]
	// Deployer names the tool, if this is a deployer's mark.
	Deployer string
	Writers  WriterSet
}

func (m Mention) String() string {
	target := m.Target.Value()
	if m.Deployer == "" {
		return target.String()
	}
	return m.Deployer + " " + strings.TrimPrefix(target.Namespace+"/"+target.Name, "/")
}

// Sight is the evidence in one version of an object.
type Sight struct {
	Fields   []Field
	Writers  []Writer
	Owners   []Owner
	Mentions []Mention
	// Generation is 0 for a kind that counts none.
	Generation int64
}

// WritersIn returns the writers that a set holds.
func (s *Sight) WritersIn(set WriterSet) (writers []Writer) {
	for i, w := range s.Writers {
		if set.Has(i) {
			writers = append(writers, w)
		}
	}
	return writers
}

// Mention finds one by its text.
func (s *Sight) Mention(text string) (Mention, bool) {
	for _, m := range s.Mentions {
		if m.String() == text {
			return m, true
		}
	}
	return Mention{}, false
}

// Pruner is what the body of a deployer's object says about its deletion.
type Pruner struct {
	// Aliases are the names by which marks know it, beside its own.
	Aliases []Ref
	// Prunes is true if its finalizer deletes what carries its mark, and Remote if it does so in another cluster.
	Prunes, Remote bool
}

// Field finds a label or annotation.
func (s *Sight) Field(m Mark) (Field, bool) {
	for _, f := range s.Fields {
		if f.Mark == m {
			return f, true
		}
	}
	return Field{}, false
}

// Has tells whether the object carries a label or annotation.
func (s *Sight) Has(m Mark) bool {
	_, ok := s.Field(m)
	return ok
}

// Owner finds the ownerReference to uid.
func (s *Sight) Owner(uid string) (Owner, bool) {
	for _, o := range s.Owners {
		if o.UID == uid {
			return o, true
		}
	}
	return Owner{}, false
}

// OwnedBy tells whether the object has an ownerReference to uid.
func (s *Sight) OwnedBy(uid string) bool {
	_, ok := s.Owner(uid)
	return ok
}

// KeepMarker is a label or annotation that asks for an object to be kept.
type KeepMarker struct {
	Key     string
	Writers WriterSet
	// Exact is true for an annotation in lower case, which is sure to count for its own tool too.
	Exact bool
}

// Meta is what inventoryd keeps of a live object. It never changes once shared.
type Meta struct {
	Kind                 *Kind
	UID, Namespace, Name string
	ResourceVersion      string
	// Created is the creationTimestamp, in Unix seconds.
	Created int64
	// Seen is when this version arrived.
	Seen       Instant
	Finalizers []string
	Keep       []KeepMarker
	// Source is the UID of the original, on a copy of the built-in syncer.
	Source string
	// ClaimTemplates are the names of a StatefulSet's.
	ClaimTemplates []string
	// Pruner is set on a deployer's object.
	Pruner *Pruner
	Sight
	// Earlier is the evidence at first sight, if this is not the first version seen.
	Earlier *Sight
	// Born is true if the first sight was of the object's creation.
	Born        bool
	Terminating bool
	// Moving is true if it carries a marker by which an anchor moves away.
	Moving bool
	// MarkedForRemoval is true if it carries the label of that name.
	MarkedForRemoval bool
	// Reclaimed is true for a volume that is deleted once its claim is, and Provisioned for one that was made for its claim.
	Reclaimed, Provisioned bool
	// Plain is true for a CRD whose managedFields show that it has no conversion webhook.
	Plain bool
}

// First returns the evidence at first sight.
func (m *Meta) First() *Sight {
	if m.Earlier != nil {
		return m.Earlier
	}
	return &m.Sight
}

// Ref names the object.
func (m *Meta) Ref() Ref {
	return Ref{UID: m.UID, Group: m.Kind.Group, Kind: m.Kind.Kind, Namespace: m.Namespace, Name: m.Name}
}

// Is tells whether the object is of that kind.
func (m *Meta) Is(kind GroupKind) bool { return m.Kind.GroupKind == kind }

// Follow makes m the version that comes after earlier, so that it keeps the evidence at first sight.
func (m *Meta) Follow(earlier *Meta) {
	m.Born, m.Earlier = earlier.Born, earlier.Earlier
	if m.Earlier == nil {
		m.Earlier = new(earlier.Sight)
	}
}
