// Package socket opens the daemon's Unix socket, however long its path is.
package socket

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
)

// Name is the socket's, in the daemon's folder.
const Name = "inventoryd.sock"

// Listen replaces the socket in dir, so the caller has to hold the folder's
// lock. Only the process's own user can ever connect.
func Listen(dir string) (net.Listener, error) {
	// A socket is born with the umask's mode, so it is born where no one else can reach it.
	// That folder stays between runs, because a full disk has no block for a new one.
	private := filepath.Join(dir, ".socket")
	born, path := filepath.Join(private, Name), filepath.Join(dir, Name)
	if info, err := os.Lstat(private); err != nil || !info.IsDir() {
		if err := errors.Join(os.RemoveAll(private), os.Mkdir(private, 0o700)); err != nil {
			return nil, err
		}
	}
	// The kubelet may have opened it to the pod's fsGroup.
	if err := errors.Join(os.Chmod(private, 0o700), os.RemoveAll(born)); err != nil {
		return nil, err
	}
	l, err := within(private, func(path string) (*net.UnixListener, error) {
		return net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
	})
	if err != nil {
		return nil, err
	}
	l.SetUnlinkOnClose(false)
	err = os.Chmod(born, 0o600)
	if err == nil {
		err = os.Rename(born, path)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return &listener{l, path}, nil
}

type listener struct {
	net.Listener
	path string
}

// Accept hides the peer in the local address, which is all that net/http tells a handler of its connection.
func (l *listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &accepted{conn, address{conn.LocalAddr(), sync.OnceValue(func() string { return peer(conn) })}}, nil
}

type accepted struct {
	net.Conn
	address address
}

func (c *accepted) LocalAddr() net.Addr { return c.address }

type address struct {
	net.Addr
	user func() string
}

const anyone = "local"

// User names who is at the other end of the connection with that local address.
func User(local net.Addr) string {
	if a, ok := local.(address); ok {
		return a.user()
	}
	return anyone
}

func (l *listener) Close() error {
	_ = os.Remove(l.path) // the next start replaces one that is left
	return l.Listener.Close()
}

// Dial connects to the socket in dir.
func Dial(ctx context.Context, dir string) (net.Conn, error) {
	return within(dir, func(path string) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "unix", path) })
}

// longestPath fits a socket's address on every system.
const longestPath = 103

// within calls use with a path of the socket in dir that is short enough.
func within[T any](dir string, use func(path string) (T, error)) (none T, err error) {
	dir, err = filepath.Abs(dir)
	if err != nil {
		return none, err
	}
	if path := filepath.Join(dir, Name); len(path) <= longestPath {
		return use(path)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return none, err
	}
	defer folder.Close()
	// This way writes nothing, so it works on a read-only root.
	byDescriptor := fmt.Sprintf("/proc/self/fd/%d", folder.Fd())
	if _, err := os.Stat(byDescriptor); err == nil {
		return use(filepath.Join(byDescriptor, Name))
	}
	temp, err := os.MkdirTemp("", "")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(temp)
	if err := os.Symlink(dir, filepath.Join(temp, "d")); err != nil {
		return none, err
	}
	return use(filepath.Join(temp, "d", Name))
}
