package lifecycle

import (
	"context"
	"time"

	"inventoryd.dev/inventoryd/sync/observe"
)

// revocationLag is how soon to ask again. An API server goes on taking a credential for some seconds after it was revoked.
const revocationLag = 2 * time.Second

// mayBeRevoked tells whether to ask the linked target. Watches outlive the credential that
// opened them, so they show only hints that the system has taken it back.
func (p *pass) mayBeRevoked(ctx context.Context) bool {
	if !p.credentialAtRisk() {
		return false
	}
	underWay := p.journal.state.UnderWay()
	accountGone := p.accountIsGone(ctx)
	if accountGone || (underWay && p.nudged) {
		p.within(revocationLag)
	}
	return underWay || accountGone || !p.refusedSince.IsZero()
}

func (p *pass) accountIsGone(ctx context.Context) bool {
	l := p.link
	if l.account == nil {
		self, err := l.tracker.Conn.Self(ctx)
		if err != nil || self.ServiceAccount.Name == "" || !l.tracker.Covers(self.ServiceAccount.Namespace) {
			return false
		}
		wake := p.inbox.wake
		l.account = l.tracker.Follow(observe.Selection{Ref: self.ServiceAccount}, func(observe.Change) { wake() })
	}
	accounts, watching := l.account.Objects()
	return watching && len(accounts) == 0
}
