// Package show prints the API's replies, and asks for confirmation. Whatever it
// prints is text: no control character in a name or a message reaches a terminal.
package show

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"
)

// Format is the value of -o. Its zero value is Table.
type Format string

// The formats.
const (
	Table Format = "table"
	Wide  Format = "wide"
	JSON  Format = "json"
	YAML  Format = "yaml"
	Name  Format = "name"
	// HTML is only for a scan, and api/web writes it.
	HTML Format = "html"
)

// Formats lists those that every command has.
var Formats = []Format{Table, Wide, JSON, YAML, Name}

// FormatFlag is -o.
type FormatFlag struct {
	Format  *Format
	Choices []Format
}

// Set takes one of the choices, in any case.
func (f FormatFlag) Set(value string) error {
	chosen := Format(strings.ToLower(value))
	if !slices.Contains(f.Choices, chosen) {
		return fmt.Errorf("use %s", f.Usage())
	}
	*f.Format = chosen
	return nil
}

func (f FormatFlag) String() string { return string(*f.Format) }

// Type names the flag's value in the help.
func (FormatFlag) Type() string { return "format" }

// Usage lists the choices.
func (f FormatFlag) Usage() string {
	var names []string
	for _, choice := range f.Choices {
		names = append(names, string(choice))
	}
	return "one of " + strings.Join(names, ", ")
}

// Printer writes replies to Out, and remarks that are no part of them to Err.
type Printer struct {
	Out, Err io.Writer
	// ShowGone keeps a table from leaving out the objects that had gone without inventoryd.
	ShowGone  bool
	Format    Format
	NoHeaders bool
	// Now is the time from which ages count. It defaults to the present.
	Now time.Time
	// Resume holds the flags that the next page of a list needs beside --continue.
	Resume string
}

// ForPeople tells whether the format is a table, which may have sentences around it.
func (p Printer) ForPeople() bool { return p.Format == "" || p.Format == Table || p.Format == Wide }

// Text escapes whatever a terminal would not simply print.
func Text(s string) string {
	return escape(strings.ToValidUTF8(s, "\uFFFD"), func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

func escape(s string, as func(rune) string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(as(r))
		}
	}
	return b.String()
}

// Say prints a sentence that goes with a table, and nothing in any other format.
func (p Printer) Say(format string, args ...any) {
	if p.ForPeople() && !p.NoHeaders {
		_, _ = fmt.Fprintln(p.Out, Text(fmt.Sprintf(format, args...)))
	}
}

// Remark prints a line to Err, in any format.
func (p Printer) Remark(format string, args ...any) {
	if p.Err != nil {
		_, _ = fmt.Fprintln(p.Err, Text(fmt.Sprintf(format, args...)))
	}
}

// Warn prints a warning of the daemon's, if there is one.
func (p Printer) Warn(warning string) {
	if warning != "" {
		p.Remark("Warning: %s.", warning)
	}
}

// Data prints a value as YAML if that is the format, and else as JSON.
func (p Printer) Data(v any) error { return p.data(v, "  ") }

func (p Printer) data(v any, indent string) error {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	// JSON itself escapes only the lowest control characters.
	text := []byte(escape(buffer.String(), func(r rune) (escaped string) {
		if r == '\n' {
			return "\n"
		} else if r > 0xFFFF && p.Format == YAML {
			return fmt.Sprintf(`\U%08x`, r) // YAML has no surrogates
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		return escaped
	}))
	if p.Format == YAML {
		var err error
		text, err = yaml.JSONToYAML(text)
		if err != nil {
			return err
		}
	}
	_, err := p.Out.Write(text)
	return err
}

// column is one of a table of Ts.
type column[T any] struct {
	header string
	wide   bool
	cell   func(*T) string
}

// listing says how to print a list of Ts.
type listing[T any] struct {
	columns []column[T]
	name    func(*T) string
	// none is the remark on an empty table, if it needs one.
	none string
}

// print prints whole as data, or else the items, which are part of it.
func (l listing[T]) print(p Printer, whole any, items []T) error {
	if p.Format == JSON || p.Format == YAML {
		return p.Data(whole)
	}
	out := bufio.NewWriter(p.Out)
	switch {
	case p.Format == Name:
		for i := range items {
			_, _ = fmt.Fprintln(out, Text(l.name(&items[i])))
		}
	case len(items) > 0:
		var rows [][]string
		if !p.NoHeaders {
			rows = append(rows, l.row(p, nil))
		}
		for i := range items {
			rows = append(rows, l.row(p, &items[i]))
		}
		w := make(widths, len(rows[0]))
		for _, cells := range rows {
			w.fit(cells)
		}
		for _, cells := range rows {
			_, _ = fmt.Fprintln(out, w.line(cells))
		}
	case l.none != "":
		p.Remark("%s", l.none)
	}
	return out.Flush()
}

// widths are those of a table's columns.
type widths []int

func (w widths) fit(cells []string) {
	for i, cell := range cells {
		w[i] = max(w[i], utf8.RuneCountInString(cell))
	}
}

func (w widths) line(cells []string) string {
	var b strings.Builder
	for i, cell := range cells {
		b.WriteString(cell + strings.Repeat(" ", 2+w[i]-utf8.RuneCountInString(cell)))
	}
	return strings.TrimRight(b.String(), " ")
}

// row returns an item's cells, or the headers for nil.
func (l listing[T]) row(p Printer, item *T) (cells []string) {
	for _, c := range l.columns {
		if c.wide && p.Format != Wide {
			continue
		}
		cell := c.header
		if item != nil {
			cell = Text(c.cell(item))
		}
		cells = append(cells, cell)
	}
	// An empty cell within a row would shift the fields for awk.
	for i := range cells[:len(cells)-1] {
		if cells[i] == "" {
			cells[i] = "-"
		}
	}
	return cells
}

// IsTerminal tells whether a reader or writer is one.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// ErrDeclined is the error of a question that was not answered with yes.
var ErrDeclined = errors.New("not confirmed, so nothing was changed")

// Confirm asks a question, and returns nil if the answer is yes.
func Confirm(ctx context.Context, in io.Reader, out io.Writer, question string) error {
	_, _ = fmt.Fprintf(out, "%s [y/N] ", Text(question))
	// A read of a terminal cannot be interrupted, so after a signal this one ends with the process.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(io.LimitReader(in, 256)).ReadString('\n') // no answer is a no
		answers <- line
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	if !IsTerminal(in) || !strings.HasSuffix(answer, "\n") {
		_, _ = fmt.Fprintln(out)
	}
	if word := strings.ToLower(strings.TrimSpace(answer)); word == "y" || word == "yes" {
		return nil
	} else if answer == "" && ctx.Err() == nil {
		return fmt.Errorf("%w: pass --yes to go on without being asked", ErrDeclined)
	}
	return ErrDeclined
}
