package show

import (
	"slices"

	"inventoryd.dev/inventoryd/api/wire"
)

// foldGone returns the list that is to be printed, and how many rows that leaves out. Only a table leaves out any.
func foldGone[T any](p Printer, list *wire.List[T], gone func(T) bool) (shown *wire.List[T], folded int) {
	if p.ShowGone || !p.ForPeople() {
		return list, 0
	}
	rest := *list
	rest.Items = slices.DeleteFunc(slices.Clone(list.Items), gone)
	return &rest, len(list.Items) - len(rest.Items)
}

// unfoldHint follows the count of what is gone.
func unfoldHint(command string, folded int) string {
	if folded == 0 {
		return ""
	}
	return " (" + command + " --all lists them)"
}
