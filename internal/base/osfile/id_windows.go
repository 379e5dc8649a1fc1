package osfile

import (
	"os"

	"golang.org/x/sys/windows"
)

// Identify returns the ID of the file at path.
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
