//go:build !linux

package socket

import "net"

func peer(net.Conn) string { return anyone }
