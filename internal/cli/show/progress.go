package show

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// Progress is a bar on a terminal, and elsewhere a plain line for each change of state or tenth of the work.
type Progress struct {
	out io.Writer
	// width is the terminal's, or 0 if out is none.
	width int
	last  string
}

// NewProgress prints nothing yet.
func NewProgress(out io.Writer) *Progress {
	p := &Progress{out: out}
	if IsTerminal(out) {
		p.width, _, _ = term.GetSize(int(out.(*os.File).Fd()))
		if p.width <= 0 {
			p.width = 80
		}
	}
	return p
}

const barWidth = 24

// Set shows how much is done, and what is going on.
func (p *Progress) Set(done, total int, state string) {
	done, state = max(0, min(done, total)), Text(state)
	share := func(of int) int {
		if total == 0 {
			return of
		}
		return of * done / total
	}
	if p.width == 0 {
		if step := fmt.Sprint(share(10), state); step != p.last {
			p.last = step
			_, _ = fmt.Fprintf(p.out, "%d of %d deleted. %s\n", done, total, state)
		}
		return
	}
	// A line that wrapped could not be drawn over.
	bar := fmt.Sprintf("%.*s", p.width-1, fmt.Sprintf("[%-*s] %d/%d %s", barWidth, strings.Repeat("#", share(barWidth)), done, total, state))
	if bar != p.last {
		p.last = bar
		_, _ = fmt.Fprint(p.out, "\r", bar, "\x1b[K")
	}
}

// Close ends the bar's line.
func (p *Progress) Close() {
	if p.width != 0 && p.last != "" {
		_, _ = fmt.Fprintln(p.out)
	}
}
