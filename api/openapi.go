package api

import (
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"time"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

type object = map[string]any

var pathParams = map[string]string{"ns": "The TrackedCluster's namespace.", "name": "The TrackedCluster's name.", "uid": "The object's UID."}

// OpenAPI describes Routes, with the schemas of the types that they send.
func OpenAPI() map[string]any {
	paths, known := map[string]object{}, schemas{}
	for _, route := range Routes() {
		if paths[route.Path] == nil {
			paths[route.Path] = object{}
		}
		paths[route.Path][strings.ToLower(route.Method)] = known.operation(route)
	}
	return object{
		"openapi": "3.0.3",
		"info": object{
			"title": "inventoryd", "version": "v1",
			"description": "The socket is guarded by its file mode. Over TLS, a caller needs a Kubernetes token and the rights that each operation names.",
		},
		"paths":      paths,
		"security":   []object{{"bearer": []string{}}, {}},
		"components": object{"schemas": known, "securitySchemes": object{"bearer": object{"type": "http", "scheme": "bearer"}}},
	}
}

// schemas holds those of the structs, by name.
type schemas map[string]object

var placeholder = regexp.MustCompile(`\{(\w+)\}`)

func (s schemas) operation(route Route) object {
	content := func(mediaType string, v any) object {
		return object{mediaType: object{"schema": s.of(reflect.TypeOf(v))}}
	}
	reply := content(jsonType, route.Reply)
	if _, raw := route.Reply.([]byte); raw {
		reply = content(binaryType, route.Reply)
	}
	params := []object{}
	for _, match := range placeholder.FindAllStringSubmatch(route.Path, -1) {
		params = append(params, object{"name": match[1], "in": "path", "required": true, "description": pathParams[match[1]], "schema": object{"type": "string"}})
	}
	for _, p := range route.Params {
		schema := object{"type": p.Type}
		if p.Values != nil {
			schema["enum"] = p.Values
		}
		params = append(params, object{"name": p.Name, "in": "query", "description": p.Meaning, "schema": schema})
		if p.Name == watchParam.Name {
			reply[streamType] = content(streamType, wire.Event{})[streamType]
		}
	}
	operation := object{
		"operationId": route.Name, "summary": route.Summary, "description": "Over TLS: " + route.Right + ".", "parameters": params,
		"responses": object{
			"200":     object{"description": "Done.", "content": reply},
			"default": object{"description": "A problem, as in RFC 9457.", "content": content(wire.ProblemType, wire.Problem{})},
		},
	}
	if route.Body != nil {
		_, needed := route.Body.(wire.Record)
		operation["requestBody"] = object{"required": needed, "content": content(jsonType, route.Body)}
	}
	return operation
}

var enums = map[reflect.Type][]string{
	reflect.TypeFor[model.Origin]():    spelled(model.Origins),
	reflect.TypeFor[model.State]():     spelled(model.States),
	reflect.TypeFor[model.Phase]():     spelled(model.Phases),
	reflect.TypeFor[model.Action]():    spelled(actions),
	reflect.TypeFor[model.Outcome]():   spelled(outcomes),
	reflect.TypeFor[model.EventType](): spelled(eventTypes),
	reflect.TypeFor[model.Reason]():    append(spelled(reasons), ""),
}

func (s schemas) of(t reflect.Type) object {
	switch kind := t.Kind(); {
	case enums[t] != nil:
		return object{"type": "string", "enum": enums[t]}
	case t == reflect.TypeFor[time.Time]():
		return object{"type": "string", "format": "date-time"}
	case t == reflect.TypeFor[json.RawMessage]():
		return object{"type": "object", "additionalProperties": true}
	case t == reflect.TypeFor[[]byte]():
		return object{"type": "string", "format": "binary"}
	case kind == reflect.Pointer:
		return s.of(t.Elem())
	case kind == reflect.String:
		return object{"type": "string"}
	case kind == reflect.Bool:
		return object{"type": "boolean"}
	case kind == reflect.Int || kind == reflect.Uint64:
		return object{"type": "integer", "format": "int64"}
	case kind == reflect.Slice:
		return object{"type": "array", "items": s.of(t.Elem())}
	case kind == reflect.Map:
		return object{"type": "object", "additionalProperties": s.of(t.Elem())}
	case kind == reflect.Struct:
		return s.ofStruct(t)
	}
	return object{}
}

func (s schemas) ofStruct(t reflect.Type) object {
	name := t.Name()
	if item, generic := strings.CutSuffix(name, "]"); generic {
		name = item[strings.LastIndex(item, ".")+1:] + "List"
	}
	properties, required := object{}, []string{}
	for _, field := range reflect.VisibleFields(t) {
		if field.Anonymous {
			continue
		}
		key, _, optional := strings.Cut(field.Tag.Get("json"), ",omit")
		schema := s.of(field.Type)
		if doc := field.Tag.Get("doc"); doc != "" {
			if schema["$ref"] != nil {
				schema = object{"allOf": []object{schema}} // a reference may have no siblings
			}
			schema["description"] = doc
		}
		properties[key] = schema
		if !optional {
			required = append(required, key)
		}
	}
	s[name] = (object{"type": "object", "properties": properties})
	if len(required) > 0 {
		s[name]["required"] = required
	}
	return object{"$ref": "#/components/schemas/" + name}
}
