package mirror

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/sync/preset"
)

// fieldSets are some managers' parts of managedFields, at one place in an object.
// A key is "f:NAME" for a field, "k:JSON" for an item of a list, and "." for the place itself.
type fieldSets []map[string]any

func (sets fieldSets) child(is func(key string) bool) (found fieldSets) {
	for _, set := range sets {
		for key, inner := range set {
			if inner, ok := inner.(map[string]any); ok && is(key) {
				found = append(found, inner)
			}
		}
	}
	return found
}

func (sets fieldSets) field(name string) (found fieldSets) {
	for _, set := range sets {
		if inner, ok := set["f:"+name].(map[string]any); ok {
			found = append(found, inner)
		}
	}
	return found
}

// atomic tells whether the value is owned, and only as a whole.
func (sets fieldSets) atomic() bool {
	return len(sets) > 0 && !slices.ContainsFunc(sets, func(set map[string]any) bool { return len(set) > 0 })
}

// made tells whether one of the managers put the value itself there, and not just a part of it.
func (sets fieldSets) made() bool {
	return slices.ContainsFunc(sets, func(set map[string]any) bool { return len(set) == 0 || set["."] != nil })
}

// listKeys returns the fields that tell a list's items apart, or nil if it is not merged by key.
func (sets fieldSets) listKeys() []string {
	for _, set := range sets {
		for key := range set {
			if fields := parseItemKey(key); fields != nil {
				return slices.Collect(maps.Keys(fields))
			}
		}
	}
	return nil
}

func parseItemKey(key string) (fields map[string]any) {
	if text, ok := strings.CutPrefix(key, "k:"); ok {
		_ = json.Unmarshal([]byte(text), &fields) // a key that does not parse names no item
	}
	return fields
}

// itemKey returns an item's key as parseItemKey would.
func itemKey(item any, names []string) map[string]any {
	all, _ := item.(map[string]any)
	key := map[string]any{}
	for _, name := range names {
		switch value := all[name].(type) {
		case nil:
		case int64:
			key[name] = float64(value)
		default:
			key[name] = value
		}
	}
	return key
}

// owners says what may become of the fields at one place in a live copy. What
// nobody owns was put there by admission or allocated by the server, and stays.
type owners struct {
	all fieldSets
	// loose fields go unless the source has them.
	loose fieldSets
	// settled fields keep their value even where it is not the source's.
	settled fieldSets
}

func (o owners) field(name string) owners {
	return owners{o.all.field(name), o.loose.field(name), o.settled.field(name)}
}

func (o owners) item(key map[string]any) owners {
	is := func(text string) bool { return reflect.DeepEqual(parseItemKey(text), key) }
	return owners{o.all.child(is), o.loose.child(is), o.settled.child(is)}
}

// ownersOf sorts a copy's managers. current is true if the syncer last wrote
// what the source still has: any difference in a field of its own is then the
// server's doing, since an edit would have taken the field over.
func ownersOf(live *object, current, adopted bool) (o owners) {
	for _, entry := range live.GetManagedFields() {
		var set map[string]any
		if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &set) != nil {
			continue
		}
		o.all = append(o.all, set)
		syncer := entry.Manager == v1alpha1.SyncManager || entry.Manager == v1alpha1.AdoptManager
		controller := slices.Contains(preset.Controllers, entry.Manager) || (entry.Subresource != "" && entry.Subresource != "scale")
		switch {
		case current && (syncer || controller):
			o.settled = append(o.settled, set)
		case syncer || (!controller && !adopted):
			o.loose = append(o.loose, set)
		}
	}
	return o
}
