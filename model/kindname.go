package model

import (
	"regexp"
	"slices"
	"strings"
)

// KindName is a kind as a person writes it, in any case: its plural, singular,
// short name or Kind, alone or as NAME.GROUP, NAME.VERSION.GROUP or
// GROUP/VERSION/NAME. "*.GROUP" stands for every kind of a group and its subgroups.
type KindName struct {
	name, group string
	qualified   bool
}

var versionPrefix = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?(\.|$)`)

// ParseKindName takes any text. What is no name fits no kind.
func ParseKindName(text string) KindName {
	text = strings.ToLower(strings.TrimSpace(text))
	if parts := strings.Split(text, "/"); len(parts) > 1 {
		slices.Reverse(parts)
		text = strings.Join(parts, ".")
	}
	var n KindName
	n.name, n.group, n.qualified = strings.Cut(text, ".")
	return n
}

// ParseKindNames parses each.
func ParseKindNames(texts []string) []KindName {
	names := make([]KindName, len(texts))
	for i, text := range texts {
		names[i] = ParseKindName(text)
	}
	return names
}

// KindInGroup is the name of a kind whose group is given apart, as by an apiVersion.
func KindInGroup(kind, group string) KindName { return ParseKindName(kind + "." + group) }

// Wildcard tells whether it stands for a whole group.
func (n KindName) Wildcard() bool { return n.name == "*" }

// Fits tells whether it names a kind. Without a group, a built-in kind comes
// first, as in kubectl. Failing that it fits the custom kinds of that name in every group.
func (n KindName) Fits(k *Kind) bool {
	switch {
	case n.Wildcard():
		return n.group == k.Group || strings.HasSuffix(k.Group, "."+n.group)
	case n.name != k.Resource && !strings.EqualFold(n.name, k.Kind) && !slices.Contains(k.Aliases, n.name):
		return false
	case !n.qualified:
		return !slices.Contains(k.Shadowed, n.name)
	}
	return n.group == k.Group || versionPrefix.ReplaceAllString(n.group, "") == k.Group
}

// FitsShortened is Fits for a name whose group may be cut short, as kubectl allows in storageclass.storage.
func (n KindName) FitsShortened(k *Kind) bool {
	if n.group != "" && strings.HasPrefix(k.Group, n.group) {
		n.group = k.Group
	}
	return n.Fits(k)
}

// AnyFits tells whether one of the names fits a kind.
func AnyFits(names []KindName, k *Kind) bool {
	return slices.ContainsFunc(names, func(n KindName) bool { return n.Fits(k) })
}
