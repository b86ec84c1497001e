package model

import "hash/maphash"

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

// ControllerManager is the field manager of Kubernetes' own controllers.
const ControllerManager = "kube-controller-manager"

// Writer is one managedFields entry.
type Writer struct {
	Manager string
	// Time is that of its latest write, in Unix seconds.
	Time int64
	// Fields is a digest of what it owns.
	Fields uint32
	// Status is true for an entry of the status subresource.
	Status bool
	// Body is true if it owns anything outside metadata.
	Body bool
}

// Counts tells whether the entry says anything about who made the object.
func (w Writer) Counts() bool { return !w.Status && w.Manager != ControllerManager }

// Owner is one ownerReference.
type Owner struct {
	UID        string
	Writers    WriterSet
	Controller bool
}

// Sight is the evidence in one version of an object.
type Sight struct {
	Fields  []Field
	Writers []Writer
	Owners  []Owner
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
}

// Meta is what inventoryd keeps of a live object. It never changes once shared.
type Meta struct {
	Kind                 *Kind
	UID, Namespace, Name string
	ResourceVersion      string
	// Created is the creationTimestamp, in Unix seconds.
	Created    int64
	Generation int64
	// Seen is when this version arrived.
	Seen       Instant
	Finalizers []string
	Keep       []KeepMarker
	// Source is the UID of the original, on a copy of the built-in syncer.
	Source string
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
