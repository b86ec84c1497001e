// Package wire holds the JSON shapes of the REST API.
package wire

import "inventoryd.dev/inventoryd/model"

// List is one page.
type List[T any] struct {
	Items    []T    `json:"items"`
	Continue string `json:"continue"`
}

// Cluster is one cluster.
type Cluster struct {
	model.Key
	Phase       model.Phase `json:"phase"`
	Incarnation int         `json:"incarnation"`
}

// Object is a line of objects, a plan or a receipt.
type Object struct {
	model.Ref
	Origin  model.Origin  `json:"origin,omitempty"`
	State   model.State   `json:"state,omitempty"`
	Action  model.Action  `json:"action,omitempty"`
	Outcome model.Outcome `json:"outcome,omitempty"`
	Reason  model.Reason  `json:"reason"`
	Detail  string        `json:"detail,omitempty"`
}
