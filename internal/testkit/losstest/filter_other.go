//go:build !linux

package losstest

import "syscall"

func setFilter(syscall.Conn, bool) {}
