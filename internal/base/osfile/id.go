package osfile

// ID tells a file from a copy of it. A rename, a restart and a change of owner leave it as it is.
type ID struct {
	// Number is the inode, or the file index on Windows.
	Number uint64 `json:"number,string"`
	// Born is when the file was made, in nanoseconds, where no program can set that. Otherwise it is zero.
	Born int64 `json:"born,string,omitzero"`
}

// Same prefers the time of birth, since file systems use an inode again, and some number them anew at each mount.
func (id ID) Same(other ID) bool {
	if id.Born != 0 && other.Born != 0 {
		return id.Born == other.Born
	}
	return id.Number == other.Number
}
