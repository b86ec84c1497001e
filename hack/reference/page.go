package main

import (
	"context"
	"fmt"
	"regexp"
	"strings"
)

// page is Markdown, written block by block.
type page struct{ strings.Builder }

func markdown(write func(*page) error) func(context.Context, string) ([]byte, error) {
	return func(context.Context, string) ([]byte, error) {
		var p page
		p.WriteString("<!-- " + notice + " -->\n")
		err := write(&p)
		return []byte(p.String()), err
	}
}

func (p *page) block(format string, args ...any) { fmt.Fprintf(p, "\n"+format+"\n", args...) }

func (p *page) table(headers ...string) {
	p.WriteString("\n")
	p.row(headers...)
	p.WriteString(strings.Repeat("|---", len(headers)) + "|\n")
}

func (p *page) row(cells ...string) {
	for _, cell := range cells {
		p.WriteString("| " + strings.ReplaceAll(prose(strings.Join(strings.Fields(cell), " ")), "|", `\|`) + " ")
	}
	p.WriteString("|\n")
}

var codeOrMarkup = regexp.MustCompile("`[^`]*`|[<*]")

// prose keeps plain text, such as <name> or a wildcard, from being taken for markup.
func prose(text string) string {
	return codeOrMarkup.ReplaceAllStringFunc(text, func(match string) string {
		if len(match) == 1 {
			return `\` + match
		}
		return match
	})
}

// code lists the words that are not empty.
func code[T ~string](words ...T) string {
	var quoted []string
	for _, word := range words {
		if word != "" {
			quoted = append(quoted, "`"+string(word)+"`")
		}
	}
	return strings.Join(quoted, ", ")
}
