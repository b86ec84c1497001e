package web

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Commands spells the commands that a page shows, so that each reaches what the page itself does.
type Commands struct {
	// Program is how inventoryd was called: by its name, or as a plugin of kubectl.
	Program string
	// DaemonFlags lead to the daemon, and KubeFlags to its API server. Neither holds a credential.
	DaemonFlags, KubeFlags []string
}

// command is one for a POSIX shell. Flags is the part that all commands of a page share.
type command struct{ Line, Flags string }

func (c Commands) daemon(args ...string) *command {
	return &command{c.Program + " " + shellWords(args), shellWords(c.DaemonFlags)}
}

func (c Commands) scan(args ...string) *command {
	return &command{c.Program + " " + shellWords(append([]string{"scan"}, args...)), shellWords(c.KubeFlags)}
}

func (c Commands) kubectl(args ...string) *command {
	return &command{"kubectl " + shellWords(args), shellWords(c.KubeFlags)}
}

func shellWords(args []string) string {
	words := make([]string, len(args))
	for i, arg := range args {
		words[i] = shellWord(arg)
	}
	return strings.Join(words, " ")
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-][\w@%+=:,./-]*$`)

// shellWord quotes an argument. It spells out control characters, which a terminal would act on when they are pasted.
func shellWord(arg string) string {
	if plainWord.MatchString(arg) {
		return arg
	}
	if !strings.ContainsFunc(arg, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
	}
	var word strings.Builder
	for _, b := range []byte(arg) {
		fmt.Fprintf(&word, `\%03o`, b)
	}
	return "$'" + word.String() + "'"
}
