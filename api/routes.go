package api

import (
	"net/http"

	"inventoryd.dev/inventoryd/api/wire"
)

// Route is one operation. The router, the check of its query and the OpenAPI document all come from it.
type Route struct {
	Method, Path string
	// Name is the operation's ID.
	Name    string
	Summary string
	// Right says what a caller needs over TLS.
	Right  string
	Params []Param
	// Body and Reply are values of the types that are sent, or nil.
	Body, Reply any

	handle func(*call) (any, error)
}

const clusterPath = "/v1/clusters/{ns}/{name}"

// Routes lists them all.
func Routes() []Route {
	const (
		get, post = http.MethodGet, http.MethodPost

		lister  = "list on trackedclusters; the reply covers the namespaces in which the caller has it"
		reader  = "get on the TrackedCluster"
		updater = "get and update on the TrackedCluster"
		deleter = "get on the TrackedCluster, and delete on the object; on a remote target, get and update on the TrackedCluster"
	)
	paged := func(params ...Param) []Param { return append(params, limitParam, continueParam) }
	named := func(params ...Param) []Param {
		return append([]Param{kindParam, groupParam, namespaceParam, nameParam}, params...)
	}
	selecting := named(originParam, stateParam, reasonParam, allParam, dryRunParam)
	return []Route{
		{get, "/v1/clusters", "listClusters", "List the clusters", lister,
			paged(ownNamespaceParam, ownNameParam, calledParam, phaseParam), nil, wire.List[wire.Cluster]{}, (*call).clusters},
		{get, clusterPath, "getCluster", "Show one cluster", reader,
			nil, nil, wire.Cluster{}, (*call).cluster},
		{get, clusterPath + "/objects", "listObjects", "List a cluster's objects, now or at a past time", reader,
			paged(named(originParam, stateParam, reasonParam, incarnationParam, atParam)...), nil, wire.List[wire.Object]{}, (*call).objects},
		{get, clusterPath + "/events", "listEvents", "List or stream a cluster's events", reader,
			paged(named(uidParam, typeParam, incarnationParam, afterParam, watchParam)...), nil, wire.List[wire.Event]{}, (*call).events},
		{get, clusterPath + "/plan", "getPlan", "Show what a removal would do now", reader,
			paged(named(actionParam, reasonParam)...), nil, wire.Plan{}, (*call).plan},
		{get, clusterPath + "/receipt", "getReceipt", "Show what the latest removal, or that of an incarnation, did", reader,
			paged(named(outcomeParam, reasonParam, incarnationParam)...), nil, wire.Receipt{}, (*call).receipt},
		{get, clusterPath + "/saved", "listSaved", "List the manifests that are saved for undo, oldest first",
			"get on the TrackedCluster and on trackedclusters/saved. A Secret's manifest also takes get on the Secrets of its namespace or, on a remote target, on the target's credential",
			paged(named(uidParam, originParam, incarnationParam)...), nil, wire.List[wire.Saved]{}, (*call).saved},
		{post, clusterPath + "/remove", "remove", "Schedule a cluster's removal, approve it or hurry it",
			"get on the TrackedCluster and delete on every anchor; also update on the TrackedCluster, unless the call only starts the grace period of an Active cluster whose approval is Automatic",
			[]Param{nowParam, stripParam}, wire.Remove{}, wire.Cluster{}, (*call).remove},
		{post, clusterPath + "/cancel", "cancel", "Call off a removal while the anchors are still there", updater,
			nil, nil, wire.Cluster{}, (*call).cancel},
		{post, clusterPath + "/abandon", "abandon", "End a blocked removal, and keep the list of what is left", updater,
			nil, nil, wire.Cluster{}, (*call).abandon},
		{post, clusterPath + "/forget", "forget", "Drop the history of a finished cluster that has no objects left", "get and delete on the TrackedCluster, which need not exist",
			[]Param{dryRunParam}, nil, wire.Forgotten{}, (*call).forget},
		{post, clusterPath + "/objects", "record", "Record that the system created an object; safe to repeat", deleter,
			nil, wire.Record{}, wire.Object{}, (*call).record},
		{post, clusterPath + "/objects/{uid}/claim", "claim", "Declare a recorded object the cluster's creation, so that it goes with it", deleter,
			nil, nil, wire.Object{}, claiming.one},
		{post, clusterPath + "/objects/{uid}/release", "release", "Make a recorded object stay, until it is claimed", updater,
			nil, nil, wire.Object{}, releasing.one},
		{post, clusterPath + "/claim", "claimMany", "Claim all the objects that match, or none", deleter,
			selecting, wire.Selection{}, wire.List[wire.Object]{}, claiming.many},
		{post, clusterPath + "/release", "releaseMany", "Release all the objects that match, or none", updater,
			selecting, wire.Selection{}, wire.List[wire.Object]{}, releasing.many},
		{get, "/v1/objects", "findObjects", "Find objects in every cluster", lister,
			paged(named(originParam, stateParam, reasonParam, clusterNamespaceParam, clusterParam)...), nil, wire.List[wire.Object]{}, (*call).find},
		{get, "/v1/objects/{uid}", "getHistory", "Show one object's whole history", lister,
			paged(), nil, wire.History{}, (*call).history},
		{get, "/v1/leaks", "listLeaks", "List what removals left behind, and not on purpose", lister,
			paged(named(originParam, reasonParam, clusterNamespaceParam, clusterParam)...), nil, wire.List[wire.Leak]{}, (*call).leaks},
		{get, "/v1/backup", "backup", "Download a consistent copy of the store", "get on trackedclusters/backup, cluster-wide",
			nil, nil, []byte{}, (*call).backup},
		{get, "/v1/openapi.json", "getOpenAPI", "Describe this API", "any user that Kubernetes knows",
			nil, nil, map[string]any{}, func(*call) (any, error) { return OpenAPI(), nil }},
	}
}
