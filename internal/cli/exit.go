package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/internal/cli/show"
)

// The exit codes. ExitCodes explains each.
const (
	exitFailure = 1 + iota
	exitUsage
	exitNotFound
	exitRefused
	exitDenied
	exitUnreachable
	exitLeft
)

// ExitCodes holds the meaning of each, by its number.
var ExitCodes = []string{
	0:               "done",
	exitFailure:     "any failure that has no code of its own",
	exitUsage:       "the command line, or a filter in it, is wrong",
	exitNotFound:    "there is no such cluster or object",
	exitRefused:     "the cluster's state does not allow it, or it was not confirmed",
	exitDenied:      "you are not known, or lack the right",
	exitUnreachable: "the daemon cannot be reached or is busy: try again",
	exitLeft:        "something is left: there are leaks (--exit-code), a removal did not end in Removed (--wait), or undo could not restore everything",
}

func exitCodeHelp() string {
	var lines []string
	for code, meaning := range ExitCodes {
		lines = append(lines, fmt.Sprintf("  %d  %s", code, meaning))
	}
	return strings.Join(lines, "\n")
}

type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// exitWith gives an error its exit code.
func exitWith(code int, err error) error { return exitError{err, code} }

func usage(format string, args ...any) error { return exitWith(exitUsage, fmt.Errorf(format, args...)) }

func exitCode(err error) int {
	var chosen exitError
	switch status := client.Status(err); {
	case errors.As(err, &chosen):
		return chosen.code
	case status == http.StatusBadRequest || status == http.StatusRequestEntityTooLarge:
		return exitUsage
	case status == http.StatusNotFound:
		return exitNotFound
	case status == http.StatusConflict || errors.Is(err, show.ErrDeclined):
		return exitRefused
	case status == http.StatusUnauthorized || status == http.StatusForbidden || apierrors.IsUnauthorized(err):
		return exitDenied
	case client.Transient(err):
		return exitUnreachable
	}
	return exitFailure
}

// oneLine makes an error fit for a terminal.
func oneLine(err error) string {
	if errors.Is(err, context.Canceled) {
		return "interrupted"
	}
	text := ""
	for line := range strings.Lines(err.Error()) {
		line = strings.TrimSpace(line)
		switch {
		case line == "":
		case text == "" || strings.ContainsAny(text[len(text)-1:], ".:?"):
			text += " " + line
		default:
			text += "; " + line
		}
	}
	return show.Text(strings.TrimSpace(text))
}
