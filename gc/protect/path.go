package protect

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"regexp"
	"strings"
	"sync"
	"time"

	"inventoryd.dev/inventoryd/internal/pace"
)

// secretPath ends the webhook's URL. The API server shows no certificate of its
// own, so whoever knows the path can pose as it and schedule a removal. And it
// shows the URL to any user whose request it could not pass on. So no path
// outlives the process, a stall of it, or a failed call that it learns of.
type secretPath struct {
	mu      sync.Mutex
	current string
	since   time.Time
	// previous serves until the API servers have had time to load current, which is at previousEnds once that is set.
	previous     string
	previousEnds time.Time
	// shown is true once an error has been seen to hold current.
	shown bool
}

const (
	pathPrefix = "key-"
	// pathLife bounds the use of a path that was shown unnoticed, as in a network fault.
	pathLife = 10 * time.Minute
	// longestStall is well below the time after which the API server gives a call up.
	longestStall = 5 * time.Second
)

func newSecretPath(now time.Time) *secretPath {
	return &secretPath{current: pathPrefix + strings.ToLower(rand.Text()), since: now}
}

func (p *secretPath) get() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current
}

func (p *secretPath) accepts(path string, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	is := func(known string) bool { return subtle.ConstantTimeCompare([]byte(path), []byte(known)) == 1 }
	ends := cmp.Or(p.previousEnds, p.since.Add(pathLife)) // even if the new one cannot be registered
	return is(p.current) || (p.previous != "" && is(p.previous) && now.Before(ends))
}

// registered notes that the registration holds a path.
func (p *secretPath) registered(path string, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if path == p.current && p.previousEnds.IsZero() {
		p.previousEnds = now.Add(registrationLag)
	}
}

// revoke ends every path at once. Requests fail, and so are refused, until the new one is registered.
func (p *secretPath) revoke(now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replace("", now)
}

// renew replaces a path that is old or, given that calls arrive again, one that was shown. No request fails for it.
func (p *secretPath) renew(callsArrive bool, now time.Time) (renewed bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	due := now.Sub(p.since) > pathLife || (p.shown && callsArrive)
	if !due || p.previousEnds.IsZero() {
		return false
	}
	p.replace(p.current, now)
	return true
}

func (p *secretPath) replace(previous string, now time.Time) {
	p.current, p.since, p.shown = newSecretPath(now).current, now, false
	p.previous, p.previousEnds = previous, time.Time{}
}

// noteFailure takes the API server's error for a call that failed.
func (p *secretPath) noteFailure(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.shown = p.shown || strings.Contains(err.Error(), p.current)
}

var anyPath = regexp.MustCompile(pathPrefix + "[a-z2-7]{26}")

// censor takes the path out of an API server's message, which a tenant may read in the status.
func censor(message string) string { return anyPath.ReplaceAllString(message, "…") }

// tendPath runs until ctx ends.
func (w *Webhook) tendPath(ctx context.Context) {
	for last := time.Now(); pace.Sleep(ctx, time.Second); last = time.Now() {
		// By the wall clock, which goes on while a machine is suspended.
		if now := time.Now(); now.Round(0).Sub(last.Round(0)) > longestStall {
			w.path.revoke(now)
			w.changed.Raise()
		} else if w.path.renew(false, now) {
			w.changed.Raise()
		}
	}
}
