package show

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func TestPlan(t *testing.T) {
	now := time.Unix(1000, 0)
	plan := &wire.Plan{
		Cluster: model.Key{Namespace: "inventoryd-system", Name: "dev"}, Incarnation: 2, Phase: model.Scheduled, RemoveAt: now.Add(47 * time.Hour),
		Totals: wire.PlanTotals{Delete: 1, Keep: 1, None: 1},
	}
	plan.Items = []wire.Verdict{
		{Ref: model.PriorityClass.Named("", "dev-high"), Action: model.Delete},
		{Ref: model.Namespace.Named("", "team-a"), Action: model.Keep, Reason: model.ReasonSharedNamespace, Detail: "holds Secret/billing"},
		{Ref: model.ConfigMap.Named("team-a", "settings"), Action: model.None},
	}
	var out strings.Builder
	require.NoError(t, Printer{Out: &out, Now: now, ShowGone: true}.Plan(plan, "Nothing was changed."))
	assert.Equal(t, `inventoryd-system/dev (incarnation 2) is Scheduled: removal starts in 47h.
ACTION  KIND           NAMESPACE  NAME      REASON
delete  PriorityClass  -          dev-high
keep    Namespace      -          team-a    shared-namespace: holds Secret/billing
none    ConfigMap      team-a     settings  already gone
1 to delete, 1 to keep, 1 gone. Nothing was changed.
`, out.String())
}

func FuzzOnlyTextIsPrinted(f *testing.F) {
	for _, seed := range []string{"plain", "\x1b[2J", "a\tb\nc\rd", "\u009b\u007f\u0085", "\u202egnp.exe", "\xff", "\U000e0001", `\`, "é漢"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		leak := wire.Leak{Ref: model.Ref{Kind: text, Name: text}, Detail: text}
		for _, format := range Formats {
			var out strings.Builder
			p := Printer{Out: &out, Err: &out, Format: format}
			require.NoError(t, p.Leaks(&wire.List[wire.Leak]{Items: []wire.Leak{leak}}))
			if p.Format == JSON && utf8.ValidString(text) {
				var back wire.List[wire.Leak]
				require.NoError(t, json.Unmarshal([]byte(out.String()), &back))
				assert.Equal(t, leak, back.Items[0])
			} else if p.ForPeople() {
				assert.Equal(t, 2, strings.Count(out.String(), "\n"))
			}
			require.NoError(t, p.EventStream()(wire.Event{Kind: text, User: text}))
			p.Say("%s", text)
			p.Remark("%s", text)
			assert.True(t, utf8.ValidString(out.String()))
			assert.False(t, strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && unicode.IsControl(r) }), "%s: %q", format, out.String())
		}
	})
}

func TestOnlyYesConfirms(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, " YES\r\n": true, "yes": true, "": false, "\ny\n": false, "n\n": false, "yesterday\n": false} {
		err := Confirm(context.Background(), strings.NewReader(answer), io.Discard, "Go on?")
		assert.Equal(t, want, err == nil, "%q", answer)
	}
	silent, writer := io.Pipe()
	defer writer.Close()
	interrupted, cancel := context.WithCancel(context.Background())
	cancel()
	assert.ErrorIs(t, Confirm(interrupted, silent, io.Discard, "Go on?"), ErrDeclined)
}

func TestProgress(t *testing.T) {
	var terminal, log strings.Builder
	for _, p := range []*Progress{{out: &terminal, width: 45}, NewProgress(&log)} {
		p.Set(50, 100, "Collecting")
		p.Set(51, 100, "Collecting")
		p.Set(120, 100, "Blocked: a long reason")
		p.Close()
	}
	assert.Equal(t, "50 of 100 deleted. Collecting\n100 of 100 deleted. Blocked: a long reason\n", log.String())
	assert.Equal(t, "\r[############            ] 50/100 Collecting\x1b[K\r[############            ] 51/100 Collecting\x1b[K"+
		"\r[########################] 100/100 Blocked: \x1b[K\n", terminal.String())
}
