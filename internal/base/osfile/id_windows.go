package osfile

import (
	"os"

	"golang.org/x/sys/windows"
)

// Identify gives the ID of the file at a path.
func Identify(path string) (ID, error) {
	file, err := os.Open(path)
	if err != nil {
		return ID{}, err
	}
	defer func() { _ = file.Close() }()
	var info windows.ByHandleFileInformation
	err = windows.GetFileInformationByHandle(windows.Handle(file.Fd()), &info)
	return ID{Number: uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow)}, err
}
