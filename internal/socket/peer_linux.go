package socket

import (
	"net"
	"os/user"
	"strconv"
	"syscall"
)

func peer(conn net.Conn) string {
	name := anyone
	unix, ok := conn.(*net.UnixConn)
	if !ok {
		return name
	}
	if raw, err := unix.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // it fails only on a closed connection
			peer, err := syscall.GetsockoptUcred(int(fd), syscall.SOL_SOCKET, syscall.SO_PEERCRED)
			if err != nil {
				return
			}
			id := strconv.FormatUint(uint64(peer.Uid), 10)
			if account, err := user.LookupId(id); err == nil {
				id = account.Username
			}
			name += ":" + id
		})
	}
	return name
}
