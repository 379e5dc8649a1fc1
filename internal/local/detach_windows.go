package local

import "syscall"

// detachedProcAttr keeps the signals that end a client from reaching the background server.
func detachedProcAttr() *syscall.SysProcAttr {
	const detachedProcess = 0x8
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP | detachedProcess}
}
