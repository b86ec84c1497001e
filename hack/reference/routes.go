package main

import (
	"strings"

	"inventoryd.dev/inventoryd/api"
)

func routes(p *page) error {
	p.block("# Routes")
	p.block("`GET /v1/openapi.json` has the shape of each body and reply. The rights apply over TLS: whoever can open the socket has them all.")
	p.table("Route", "What it does")
	for _, r := range api.Routes() {
		p.row("["+code(r.Method+" "+r.Path)+"](#"+strings.ToLower(r.Name)+")", r.Summary)
	}
	for _, r := range api.Routes() {
		p.block("## %s", r.Name)
		p.block("%s. %s.", code(r.Method+" "+r.Path), prose(r.Summary))
		p.block("Needs: %s.", prose(r.Right))
		if len(r.Params) > 0 {
			p.table("Parameter", "Values", "Meaning")
		}
		for _, param := range r.Params {
			values := param.Type
			if len(param.Values) > 0 {
				values = code(param.Values...)
			}
			p.row(code(param.Name), values, param.Meaning)
		}
	}
	return nil
}
