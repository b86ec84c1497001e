package web

import (
	"fmt"
	"html/template"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"inventoryd.dev/inventoryd/api/v1alpha1"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

// number groups the digits of one that is not negative.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

// count is for a noun whose plural ends in s.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

func capital(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if size == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

// openers are words with which the daemon's messages start. Any other may be a name, and keeps its case.
var openers = strings.Fields("a an the it its no nothing every all many some there this that of by in cannot created derived holds waits")

var backticked = regexp.MustCompile("`([^`]+)`")

// sentence makes one of a message, and sets the commands in it as code.
func sentence(message string) template.HTML {
	first, _, _ := strings.Cut(message, " ")
	if slices.Contains(openers, first) {
		message = capital(message)
	}
	if message != "" && !strings.HasSuffix(message, ".") {
		message += "."
	}
	return template.HTML(backticked.ReplaceAllString(template.HTMLEscapeString(message), "<code>$1</code>"))
}

// stamp is in the zone of the machine, which is the reader's own.
func stamp(t time.Time) string { return t.Local().Format("2 Jan 2006, 15:04:05 MST") }

const day = 24 * time.Hour

// span gives a duration in its two largest units. page.js does the same.
func span(d time.Duration) string {
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%dd %dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh %dm", d/time.Hour, d%time.Hour/time.Minute)
	case d >= time.Minute:
		return fmt.Sprintf("%dm %ds", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%ds", d/time.Second)
}

// relative is exact about what is to come, and rough about the past.
func relative(ahead time.Duration) string {
	if ahead > 0 {
		return "in " + span(ahead)
	} else if ahead > -time.Minute {
		return "just now"
	}
	largest, _, _ := strings.Cut(span(-ahead), " ")
	return largest + " ago"
}

// period shortens a duration as Go prints one, such as 48h0m0s.
func period(d string) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d)
}

func meaning(reason model.Reason) string {
	for _, info := range model.Reasons {
		if info.Reason == reason {
			return info.Meaning
		}
	}
	return ""
}

func eventMeaning(t model.EventType) string {
	for _, info := range model.EventTypes {
		if info.Type == t {
			return info.Meaning
		}
	}
	return ""
}

func originMeaning(origin model.Origin) string {
	return map[model.Origin]string{
		model.Created:  "The cluster's system created it",
		model.Derived:  "A controller made it from another recorded object",
		model.Adopted:  "Someone else made it, and the cluster's system took it over",
		model.Unproven: "Nothing proves that the cluster's system made it",
	}[origin]
}

// conditionWords says what a condition means if it is true and if it is false, and which of these is good.
var conditionWords = map[string]struct {
	ifTrue, ifFalse string
	goodIfTrue      bool
}{
	v1alpha1.ConditionReady:            {"Watching and recording", "Not ready", true},
	v1alpha1.ConditionAnchored:         {"An anchor lives", "No anchor is in sight", true},
	v1alpha1.ConditionProtected:        {"Its anchors are protected", "Its anchors are not protected", true},
	v1alpha1.ConditionGuarded:          {"The guard is in place", "The guard is not in place", true},
	v1alpha1.ConditionSynced:           {"Every source is copied", "Not every source is copied", true},
	v1alpha1.ConditionBlocked:          {"The removal is blocked", "The removal is not blocked", false},
	v1alpha1.ConditionMarkedForRemoval: {"Someone asked for its removal", "Nobody has asked for its removal", false},
	v1alpha1.ConditionKindsUnreadable:  {"Some kinds cannot be read", "Every kind can be read", false},
	v1alpha1.ConditionSpecUnresolved:   {"Part of the spec matches nothing", "The whole spec resolves", false},
	v1alpha1.ConditionCredentialAtRisk: {"Its credential would go with an anchor", "Its credential outlives its anchors", false},
	v1alpha1.ConditionCredentialStale:  {"Its credential serves from memory", "Its credential is current", false},
	v1alpha1.ConditionReleasesLost:     {"The store may lack some releases", "The store has every release", false},
	v1alpha1.ConditionMassRemoval:      {"Many clusters went at once", "No mass removal holds it", false},
}

// condition is one in plain words.
type condition struct {
	wire.Condition
	Words string
	Good  bool
}

func conditionOf(c wire.Condition) condition {
	words, known := conditionWords[c.Type]
	switch {
	case !known:
		return condition{c, c.Type + " is " + strings.ToLower(c.Status), false}
	case c.Status == "True":
		return condition{c, words.ifTrue, words.goodIfTrue}
	}
	return condition{c, words.ifFalse, !words.goodIfTrue}
}
