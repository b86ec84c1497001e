package controlplane

import "syscall"

// childAttributes keep the terminal's Ctrl-C from a child, so that its parent
// can clean up in order, and kill the child if the parent dies without that.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
