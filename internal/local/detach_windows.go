package local

import "syscall"

// detachedProcAttr detaches the background server, so that signals to a client do not reach it.
func detachedProcAttr() *syscall.SysProcAttr {
	const detachedProcess = 0x8
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP | detachedProcess}
}
