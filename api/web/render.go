package web

import (
	"bufio"
	"bytes"
	"embed"
	"errors"
	"html/template"
	"io"
	"net/http"
	"strconv"
	"time"
	"unicode"

	"inventoryd.dev/inventoryd/api/client"
)

//go:embed templates static
var files embed.FS

// parseTemplates takes the functions that only a served page has. A file for a scan gives none.
func parseTemplates(now func() time.Time, served template.FuncMap) *template.Template {
	unserved := func(...any) (string, error) { return "", errors.New("a file links to no server") }
	return template.Must(template.New("").Funcs(template.FuncMap{
		"base": unserved, "source": unserved, "clusterURL": unserved, "objectURL": unserved,
		"number": number, "count": count, "capital": capital, "sentence": sentence, "period": period,
		"meaning": meaning, "eventMeaning": eventMeaning, "originMeaning": originMeaning,
		"relative": func(t time.Time) string { return relative(t.Sub(now())) },
		"stamp":    stamp,
		"iso":      func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	}).Funcs(served).ParseFS(files, "templates/*.html"))
}

// frame is what every view has.
type frame struct {
	Title string
	// Section is the entry of the navigation that the view is under.
	Section string
	// Poll is the URL from which the view's live regions are refreshed, every Seconds.
	Poll    string
	Seconds int
	// State, once it differs from the polled one, has the whole view loaded again.
	State string
}

func execute(w io.Writer, templates *template.Template, name string, data any) error {
	buffer := bufio.NewWriterSize(w, 32<<10)
	if err := templates.ExecuteTemplate(visible{buffer}, name, data); err != nil {
		return err
	}
	return buffer.Flush()
}

// render writes a view, or the next part of one.
func (s *Server) render(w http.ResponseWriter, name string, data any) {
	w.Header().Set("Content-Type", htmlType)
	if err := execute(w, s.templates, name, data); err != nil {
		// Half a plan must not pass for a whole one. Unless the browser has left, this shows where the page ends.
		_, _ = io.WriteString(w, "<p>The page is cut short: "+template.HTMLEscapeString(err.Error()))
	}
}

const htmlType = "text/html; charset=utf-8"

// visible spells out the characters that would hide or reorder text, such as
// U+202E in a name. A template writes each value whole, so no rune is split.
type visible struct{ io.Writer }

func isHidden(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) }

func (v visible) Write(p []byte) (int, error) {
	if !bytes.ContainsFunc(p, isHidden) {
		return v.Writer.Write(p)
	}
	var spelt bytes.Buffer
	for _, r := range string(p) {
		if quoted := strconv.QuoteRune(r); isHidden(r) {
			spelt.WriteString(quoted[1 : len(quoted)-1])
		} else {
			spelt.WriteRune(r)
		}
	}
	_, err := spelt.WriteTo(v.Writer)
	return len(p), err
}

// failure says what went wrong, and what to do next.
type failure struct {
	frame
	Status       int
	Detail, Next string
}

func failureOf(err error) *failure {
	f := &failure{Status: client.Status(err), Detail: err.Error()}
	switch {
	case errors.Is(err, errNoPage), f.Status == http.StatusNotFound:
		f.Status, f.Title, f.Next = http.StatusNotFound, "Not found", "Check the address, or search for it in the fleet."
	case f.Status == http.StatusUnauthorized, f.Status == http.StatusForbidden:
		f.Status, f.Title = http.StatusForbidden, "You may not see this"
		f.Next = "The page has your own rights. Sign in again, or ask for get and list on trackedclusters, and reload."
	case f.Status == http.StatusBadRequest, f.Status == http.StatusGone:
		f.Title, f.Next = "That request cannot be answered", "Change the search, or start again from the fleet."
	case f.Status == 0:
		f.Status, f.Title, f.Next = http.StatusBadGateway, "The daemon does not answer", "Check that it runs and that you can reach it, and reload."
	default:
		f.Title, f.Next = "The daemon could not answer", "Deal with the cause, and reload. The daemon's log may say more."
	}
	return f
}

func (s *Server) fail(w http.ResponseWriter, err error) {
	f := failureOf(err)
	w.Header().Set("Content-Type", htmlType)
	w.WriteHeader(f.Status)
	s.render(w, "failed", f)
}
