package cli

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/duration"

	"inventoryd.dev/inventoryd/api"
	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/model"
)

// parser is a flag whose value a function takes.
type parser struct {
	kind string
	set  func(string) error
}

func (p parser) Set(value string) error { return p.set(value) }
func (p parser) Type() string           { return p.kind }
func (parser) String() string           { return "" }

// filterFlags gives a command a flag for each filter that an operation of the API has.
func filterFlags(cmd *cobra.Command, operation string) *client.Filter {
	f := &client.Filter{}
	words := map[string]*string{
		"kind": &f.Kind, "name": &f.Name, "uid": &f.UID, "origin": (*string)(&f.Origin), "state": (*string)(&f.State), "phase": (*string)(&f.Phase),
		"action": (*string)(&f.Action), "outcome": (*string)(&f.Outcome), "reason": (*string)(&f.Reason), "type": (*string)(&f.Type),
	}
	flags := cmd.Flags()
	for _, route := range api.Routes() {
		if route.Name != operation {
			continue
		}
		for _, p := range route.Params {
			help := strings.TrimSuffix(strings.ToLower(p.Meaning[:1])+p.Meaning[1:], ".")
			switch name := p.Name; {
			case operation == "listClusters" && (name == "name" || name == "namespace"):
			case words[name] != nil:
				if len(p.Values) > 0 && len(p.Values) <= len(model.Phases) {
					help += ": " + strings.Join(p.Values, ", ")
				}
				flags.Var(once(words[name]), name, help)
				completeFlag(cmd, name, p.Values)
			case name == "group":
				flags.Var(onceOrEmpty(&f.Group), name, `the kind's API group; "" is the core group`)
			case name == "namespace":
				flags.Var(onceOrEmpty(&f.Namespace), "object-namespace", `the object's namespace; "" chooses what has none`)
			case name == "incarnation":
				flags.IntVar(&f.Incarnation, name, 0, help)
			case name == "after":
				flags.Uint64Var(&f.After, name, 0, help)
			case name == "at":
				flags.Var(parser{"time", func(value string) (err error) { f.At, err = parseMoment(value, time.Now()); return err }}, name,
					"show the objects as they were then: 2026-01-31T09:00:00Z, 2026-01-31, or how long ago, as in 90m or 2d")
			case name == "limit":
				flags.IntVar(&f.Limit, name, 0, "stop after this many items; the default is all")
			case name == "continue":
				flags.StringVar(&f.Continue, name, "", "go on where --limit stopped")
			}
		}
	}
	return f
}

// durationValue is a flag that takes days and weeks too.
type durationValue time.Duration

func (d *durationValue) Set(text string) error {
	parsed, err := v1alpha1.ParseDuration(text)
	*d = durationValue(parsed)
	return err
}

func (*durationValue) Type() string { return "duration" }

func (d *durationValue) String() string {
	if *d == 0 {
		return "0"
	}
	return duration.HumanDuration(time.Duration(*d))
}

func durationVar(flags *pflag.FlagSet, field *time.Duration, name string, value time.Duration, usage string) {
	*field = value
	flags.Var((*durationValue)(field), name, usage)
}

var errTwice = errors.New("it is given twice")

// once is a flag that takes one value, which is not empty.
func once(field *string) parser {
	return parser{"string", func(value string) error { return setOnce(field, value) }}
}

// onceOrEmpty is a flag that takes one value, which may be empty.
func onceOrEmpty(field **string) parser {
	return parser{"string", func(value string) error {
		if *field != nil && **field != value {
			return errTwice
		}
		*field = &value
		return nil
	}}
}

// setOnce refuses what would widen a filter unnoticed, such as a shell variable that is not set.
func setOnce(field *string, value string) error {
	switch {
	case value == "":
		return errors.New("it is empty")
	case *field != "" && *field != value:
		return errTwice
	}
	*field = value
	return nil
}

// parseMoment takes a time without a zone as UTC, which is what the tables print.
func parseMoment(value string, now time.Time) (time.Time, error) {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly} {
		if t, err := time.Parse(layout, value); err == nil && !t.IsZero() {
			return t, nil
		}
	}
	if ago, err := v1alpha1.ParseDuration(value); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	return time.Time{}, errors.New("use a time such as 2026-01-31T09:00:00Z, or an age such as 90m or 2d")
}

// parseObject reads a UID, KIND/NAME or KIND/NAMESPACE/NAME. A UID comes back alone.
func parseObject(arg string) (model.Ref, error) {
	parts := strings.Split(arg, "/")
	switch {
	case len(parts) > 3 || parts[0] == "" || parts[len(parts)-1] == "":
		return model.Ref{}, usage("%q is no object: give KIND/NAME, KIND/NAMESPACE/NAME or a UID", arg)
	case len(parts) == 1:
		return model.Ref{UID: arg}, nil
	case len(parts) == 2:
		return model.Ref{Kind: parts[0], Name: parts[1]}, nil
	}
	return model.Ref{Kind: parts[0], Namespace: parts[1], Name: parts[2]}, nil
}

func allNamespacesFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("all-namespaces", "A", false, "cover the clusters of every namespace")
}

func showGoneFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("all", false, "in a table, also list the objects that had already gone")
}
