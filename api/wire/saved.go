package wire

import (
	"encoding/json"
	"time"

	"inventoryd.dev/inventoryd/model"
)

// Saved is one version of an object that inventoryd deleted, or that one of its DELETEs took along.
type Saved struct {
	model.Ref
	Version         string    `json:"version" doc:"Of its API group."`
	Resource        string    `json:"resource" doc:"Its kind's plural."`
	ResourceVersion string    `json:"resourceVersion"`
	Server          string    `json:"server" doc:"The identity of the API server that held it: a namespace and its UID."`
	Remote          bool      `json:"remote,omitempty" doc:"That server is not inventoryd's own."`
	Remade          bool      `json:"remade,omitempty" doc:"A controller makes it again."`
	Incarnation     int       `json:"incarnation"`
	SavedAt         time.Time `json:"savedAt"`
	ExpiresAt       time.Time `json:"expiresAt"`

	Manifest json.RawMessage `json:"manifest,omitempty" doc:"The whole object."`
	Withheld string          `json:"withheld,omitempty" doc:"In place of manifest, on a Secret: the right that the caller lacks."`
}
