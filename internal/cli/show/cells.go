package show

import (
	"cmp"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func (p Printer) now() time.Time { return cmp.Or(p.Now, time.Now()) }

func (p Printer) age(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return duration.HumanDuration(max(0, p.now().Sub(t)))
}

func (p Printer) until(t time.Time) string { return duration.HumanDuration(max(0, t.Sub(p.now()))) }

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// ObjectName is as kubectl prints and takes it.
func ObjectName(r model.Ref) string { return strings.ToLower(r.GroupKind().String()) + "/" + r.Name }

// because joins a reason and its detail.
func because(reason model.Reason, detail string) string {
	if reason == "" || detail == "" {
		return string(reason) + detail
	}
	return string(reason) + ": " + detail
}

// about returns the listing of items that each name an object, with columns before and after those that do.
func about[T any](ref func(*T) model.Ref, before []column[T], after ...column[T]) listing[T] {
	columns := append(before,
		column[T]{"KIND", false, func(t *T) string { return ref(t).Kind }},
		column[T]{"GROUP", true, func(t *T) string { return ref(t).Group }},
		column[T]{"NAMESPACE", false, func(t *T) string { return ref(t).Namespace }},
		column[T]{"NAME", false, func(t *T) string { return ref(t).Name }},
		column[T]{"UID", true, func(t *T) string { return ref(t).UID }},
	)
	return listing[T]{columns: append(columns, after...), name: func(t *T) string { return ObjectName(ref(t)) }}
}

// page prints a list, and what a table cannot say of it.
func (l listing[T]) page(p Printer, whole any, list *wire.List[T]) error {
	if list.Items == nil {
		list.Items = []T{}
	}
	err := l.print(p, whole, list.Items)
	p.Warn(list.Warning)
	if list.Continue != "" && (p.Resume != "" || (p.Format != JSON && p.Format != YAML)) {
		p.Remark("There may be more: add %s", strings.TrimSpace(p.Resume+" --continue "+list.Continue))
	}
	return err
}
