// Package api serves the REST API.
package api

import (
	"encoding/json"
	"net/http"

	"github.com/go-chi/chi/v5"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/gc/lifecycle"
	"inventoryd.dev/inventoryd/model"
	"inventoryd.dev/inventoryd/store"
)

// Server answers from the store, and hands commands to the controller.
type Server struct {
	Store      *store.Store
	Controller *lifecycle.Controller
}

// Handler returns the routes.
func (s *Server) Handler() http.Handler {
	r := chi.NewRouter()
	r.Get("/v1/clusters", list(s.clusters))
	r.Get("/v1/clusters/{ns}/{name}/objects", list(s.objects))
	r.Get("/v1/clusters/{ns}/{name}/plan", list(s.plan))
	r.Get("/v1/clusters/{ns}/{name}/receipt", list(s.receipt))
	return r
}

func list[T any](items func(*http.Request) ([]T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		found, err := items(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(wire.List[T]{Items: append([]T{}, found...)})
	}
}

func keyOf(r *http.Request) model.Key {
	return model.Key{Namespace: chi.URLParam(r, "ns"), Name: chi.URLParam(r, "name")}
}

func (s *Server) clusters(*http.Request) ([]wire.Cluster, error) {
	return store.Get(s.Store, func(tx *store.Tx) (items []wire.Cluster) {
		for c := range tx.Clusters("", model.Key{}) {
			items = append(items, wire.Cluster{Key: c.Key, Phase: c.Phase, Incarnation: c.Incarnation})
		}
		return items
	})
}

func (s *Server) objects(r *http.Request) ([]wire.Object, error) {
	return store.Get(s.Store, func(tx *store.Tx) (items []wire.Object) {
		for o := range tx.Records(keyOf(r), store.Filter{}) {
			items = append(items, wire.Object{Ref: o.Ref, Origin: o.Origin, State: o.State})
		}
		return items
	})
}

func (s *Server) plan(r *http.Request) (items []wire.Object, err error) {
	verdicts, err := s.Controller.Plan(r.Context(), keyOf(r))
	for _, v := range verdicts {
		items = append(items, wire.Object{Ref: v.Ref, Action: v.Action, Reason: v.Reason, Detail: v.Detail})
	}
	return items, err
}

func (s *Server) receipt(r *http.Request) ([]wire.Object, error) {
	return store.Get(s.Store, func(tx *store.Tx) (items []wire.Object) {
		c := tx.Cluster(keyOf(r))
		if c == nil || len(c.Removals) == 0 {
			return nil
		}
		for o := range tx.Records(c.Key, store.Receipt(c.Removals[len(c.Removals)-1])) {
			item := wire.Object{Ref: o.Ref, Outcome: o.Outcome()}
			if o.Stay != nil {
				item.Reason, item.Detail = o.Stay.Reason, o.Stay.Detail
			}
			items = append(items, item)
		}
		return items
	})
}
