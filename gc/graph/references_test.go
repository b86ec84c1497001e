package graph

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/kubernetes/scheme"

	"inventoryd.dev/inventoryd/model"
)

// exempt names the fields that look like references and are none, or that the graph leaves out on purpose.
var exempt = []struct{ why, pattern string }{
	{"a binding works without its subjects", `subjects\.`},
	{"a volume works without its claim", `claimRef\.name$`},
	{"a rule works without the objects that it names", `resourceNames$`},
	{"ReadBody joins it with the policy's paramKind", `paramRef\.name$`},
	{"Nodes are never deleted", `nodeName$|forNodes\.name$`},
	{"it reports on other objects, and needs none", `^(Event|Eviction|EvictionRequest|CSINode|CSIStorageCapacity|Endpoints|EndpointSlice|IPAddress|LeaseCandidate|` +
		`PodCertificateRequest|ResourcePoolStatusRequest|ResourceSlice):`},
	{"it points back at what it was made for", `workloadRef\.|controllerRef\.|parentCompositePodGroupName$`},
	{"a pod runs without its subdomain's Service", `subdomain$`},
	{"no supported server reads it", `^Ingress:spec\.backend\.|^Ingress:.*serviceName$|^Node:spec\.configSource`},
	{"it names a part of the object itself", `(env|ports?|[cC]ontainers|volumes|volumeMounts|volumeDevices|claims|resourceClaims|requests|firstAvailable|derivedAttributes|` +
		`matchConditions|variables|webhooks|[pP]odGroupTemplates)\.name$|[cC]ontainerName$|fileKeyRef\.volumeName$`},
	{"it names something that is no object", `(httpHeaders|options|os|sysctls|schedulingGates|evictionResponders|metric|containerResource|metrics\.resource)\.name$|` +
		`(signer|scheduler|scope|external|[rR]esource|runAsUser|disk|share|dataset|pd|initiator|storagePolicy)Name$|(scaleIO|storageos)\.volumeName$|` +
		`(opaque|flexVolume|deviceSelector)\.driver$|loadBalancerClass$`},
}

var referenceLike = regexp.MustCompile(`^(name|.*Names?|.*Ref|serviceAccount|driver|provisioner|attacher|endpoints|subdomain|.*Class)$`)

// stringFields yields the path of every string field in a type, metadata and status aside.
func stringFields(t reflect.Type, path string, within []reflect.Type, visit func(path string)) {
	if slices.Contains(within, t) {
		return
	}
	within = append(within, t)
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		stringFields(t.Elem(), path, within, visit)
	case reflect.String:
		visit(path)
	case reflect.Struct:
		for field := range t.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name != "metadata" && name != "status" && name != "-" && field.IsExported() {
				stringFields(field.Type, strings.Trim(path+"."+name, "."), within, visit)
			}
		}
	}
}

// builtinFields returns the string fields of each built-in kind, over all its versions that a supported server may serve.
func builtinFields() map[model.GroupKind]map[string]bool {
	kinds := map[model.GroupKind]map[string]bool{}
	for gvk, t := range scheme.Scheme.AllKnownTypes() {
		_, isObject := t.FieldByName("ObjectMeta")
		if !isObject || gvk.Group == "extensions" || !scheme.Scheme.Recognizes(gvk.GroupVersion().WithKind(gvk.Kind+"List")) {
			continue
		}
		kind := model.GroupKind(gvk.GroupKind())
		if kinds[kind] == nil {
			kinds[kind] = map[string]bool{}
		}
		stringFields(t, "", nil, func(path string) { kinds[kind][path] = true })
	}
	return kinds
}

func TestEveryReferenceOfABuiltinKindIsInTheTableOrExempt(t *testing.T) {
	used := map[string]bool{}
	var missing []string
	for kind, fields := range builtinFields() {
		for path := range fields {
			inTable := slices.ContainsFunc(References[kind], func(r Reference) bool { return r.Path == path })
			if inTable || !referenceLike.MatchString(path[strings.LastIndex(path, ".")+1:]) {
				continue
			}
			field, excused := kind.Kind+":"+path, false
			for _, e := range exempt {
				if regexp.MustCompile(e.pattern).MatchString(field) {
					used[e.pattern], excused = true, true
				}
			}
			if !excused {
				missing = append(missing, field)
			}
		}
	}
	slices.Sort(missing)
	for _, field := range missing {
		t.Errorf("%s is neither in References nor exempt", field)
	}
	for _, e := range exempt {
		assert.True(t, used[e.pattern], "no field needs the exemption %q", e.why)
	}
}

func TestEveryPathInTheTableIsAField(t *testing.T) {
	kinds := builtinFields()
	for kind, references := range References {
		if kind == model.CRD || kind == model.APIService {
			continue // client-go has no types for these, and the tests on a control plane cover them
		}
		for _, r := range references {
			assert.True(t, kinds[kind][r.Path], "%s has no %s", kind, r.Path)
		}
	}
}
