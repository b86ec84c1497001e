package mirror

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// merge returns what a live copy has to become. That equals live if it is right
// already. Server-side apply would not do: it removes no field that an edit
// added, and takes a request to find that nothing has changed.
func merge(kind model.GroupKind, want, live *object, adopted bool) *object {
	own := ownersOf(live, live.GetAnnotations()[digestAnnotation] == want.GetAnnotations()[digestAnnotation], adopted)
	body := bodyOf(want)
	if len(own.all) > 0 || adopted {
		body = mergeFields(body, bodyOf(live), own)
	}
	for _, key := range envelope {
		if value, found := live.Object[key]; found {
			body[key] = value
		}
	}
	next := &object{Object: runtime.DeepCopyJSON(body)}
	syncers := ownersOf(live, false, true).loose.field("metadata")
	editMetadata(next, live, func(s section, values map[string]string) {
		mergeMetadata(s.of(want), values, syncers.field(string(s)))
	})
	if kind == model.PersistentVolume {
		keepBinding(next, live)
	}
	if !adopted {
		restrain(kind, next)
	}
	return next
}

// mergeMetadata changes live in place. Others' labels and annotations stay: every
// sort of tool puts its own on any object, and none tells itself from an edit.
func mergeMetadata(want, live map[string]string, syncers fieldSets) {
	maps.DeleteFunc(live, func(key, value string) bool {
		return len(syncers.field(key)) > 0 && key != v1alpha1.IntentAnnotation && !model.IsKeepMarker(key, value)
	})
	for key, value := range want {
		if !model.IsKeepMarker(key, live[key]) {
			live[key] = value
		}
	}
}

func mergeValue(want, live any, own owners) any {
	if own.settled.atomic() && len(own.loose) == 0 {
		return live
	}
	if own.all.atomic() {
		return want
	}
	switch want := want.(type) {
	case map[string]any:
		if live, ok := live.(map[string]any); ok {
			return mergeFields(want, live, own)
		}
	case []any:
		if live, ok := live.([]any); ok {
			return mergeItems(want, live, own)
		}
	}
	return want
}

func mergeFields(want, live map[string]any, own owners) map[string]any {
	merged := make(map[string]any, len(live))
	for key, value := range live {
		if wanted, found := want[key]; found {
			merged[key] = mergeValue(wanted, value, own.field(key))
		} else if rest, stays := prune(value, own.field(key)); stays {
			merged[key] = rest
		}
	}
	for key, value := range want {
		if _, found := live[key]; !found && value != nil {
			merged[key] = value
		}
	}
	return merged
}

// mergeItems puts the source's items in the source's order, and leaves the others where they are.
func mergeItems(want, live []any, own owners) []any {
	names := own.all.listKeys()
	if names == nil {
		return want
	}
	wanted, matched := slices.Clone(want), make([]bool, len(live))
	liveKeys := make([]map[string]any, len(live))
	for i, item := range live {
		liveKeys[i] = itemKey(item, names)
	}
	for w, item := range want {
		key := itemKey(item, names)
		for i := range live {
			if !matched[i] && reflect.DeepEqual(key, liveKeys[i]) {
				wanted[w], matched[i] = mergeValue(item, live[i], own.item(key)), true
				break
			}
		}
	}
	merged := make([]any, 0, len(live))
	for i, item := range live {
		if matched[i] {
			merged, wanted = append(merged, wanted[0]), wanted[1:]
		} else if !own.item(liveKeys[i]).loose.made() {
			merged = append(merged, item)
		}
	}
	return append(merged, wanted...)
}

// prune returns what is left of a value that the source does not have.
func prune(live any, own owners) (rest any, stays bool) {
	if len(own.loose) == 0 || own.loose.made() {
		return live, len(own.loose) == 0
	}
	switch live := live.(type) {
	case map[string]any:
		left := mergeFields(nil, live, own)
		return left, len(left) > 0
	case []any:
		left := mergeItems(nil, live, own)
		return left, len(left) > 0
	}
	return nil, false
}
