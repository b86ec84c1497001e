package controlplane

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// These ports lie below the ones that Linux and macOS give to outgoing
// connections, so none is lost that way before it is bound.
const firstPort, endPort = 10000, 32768

// handedOut holds the addresses given to callers, who may not have bound them yet.
var handedOut sync.Map

// FreeAddress returns a loopback host:port that nothing listens on. It never
// returns the same one twice in a process.
func FreeAddress() (string, error) {
	listener, err := listenOnFreeAddress()
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

func listenOnFreeAddress() (net.Listener, error) {
	var err error
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(endPort-firstPort))
		if _, used := handedOut.LoadOrStore(address, true); used {
			err = fmt.Errorf("%s was handed out before", address)
			continue
		}
		var listener net.Listener
		listener, err = net.Listen("tcp", address)
		if err == nil {
			return listener, nil
		}
	}
	return nil, fmt.Errorf("find a free loopback port: %w", err)
}
