//go:build !linux

package controlplane

import "syscall"

// childAttributes keep the terminal's Ctrl-C from a child, so that its parent
// can clean up in order. Without Pdeathsig, a child outlives a killed parent.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
