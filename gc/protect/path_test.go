package protect

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAPathThatMayHaveBeenShownIsReplaced(t *testing.T) {
	now := time.Now()
	for name, show := range map[string]func(p *secretPath) time.Time{
		"an old one": func(*secretPath) time.Time { return now.Add(pathLife + time.Second) },
		"one in an error": func(p *secretPath) time.Time {
			p.noteFailure(errors.New(`Post "https://host/` + p.get() + `?timeout=10s": connection refused`))
			assert.False(t, p.renew(false, now), "the next would be shown too")
			return now
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newSecretPath(now)
			first := p.get()
			p.registered(first, now)
			assert.False(t, p.renew(true, now))
			at := show(p)
			assert.True(t, p.renew(true, at))

			assert.False(t, p.accepts(first, at.Add(pathLife)), "even if the new one is never registered")
			at = at.Add(pathLife / 2)
			assert.True(t, p.accepts(first, at), "the registration still holds it")
			assert.False(t, p.renew(true, at))
			p.registered(p.get(), at)
			assert.True(t, p.accepts(first, at), "an API server may not have loaded the new one")
			assert.False(t, p.accepts(first, at.Add(registrationLag)))
			assert.True(t, p.accepts(p.get(), at))
		})
	}

	p := newSecretPath(now)
	first := p.get()
	assert.Equal(t, "https://host/…?timeout", censor("https://host/"+first+"?timeout"))
	p.revoke(now)
	assert.False(t, p.accepts(first, now))
	assert.False(t, p.accepts("", now))
}
