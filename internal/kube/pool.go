package kube

import "sync"

// Pool shares connections among those who bring the same credential, so that
// they can share watches too. Its zero value is empty.
type Pool struct {
	mu    sync.Mutex
	conns map[string]*pooled
}

type pooled struct {
	conn  *Conn
	users int
}

// Get returns the connection filed under key, made by connect if there is none.
// The caller calls release once.
func (p *Pool) Get(key string, connect func() (*Conn, error)) (conn *Conn, release func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := p.conns[key]
	if entry == nil {
		conn, err = connect()
		if err != nil {
			return nil, nil, err
		}
		if p.conns == nil {
			p.conns = map[string]*pooled{}
		}
		entry = &pooled{conn: conn}
		p.conns[key] = entry
	}
	entry.users++
	return entry.conn, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		entry.users--
		if entry.users == 0 {
			delete(p.conns, key)
			entry.conn.Close()
		}
	}, nil
}
