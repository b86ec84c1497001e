// Package version says which build this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// Version is set by the linker. String is the one to show.
var Version string

// String falls back on what the go command recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		return cmp.Or(Version, info.Main.Version, "devel")
	}
	return cmp.Or(Version, "devel")
}
