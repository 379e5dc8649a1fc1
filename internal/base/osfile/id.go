package osfile

// ID distinguishes a file from a copy of it. It is not changed by a rename, a restart or a change of owner.
type ID struct {
	// Number is the inode, or the file index on Windows.
	Number uint64 `json:"number,string"`
	// Born is the file's creation time in Unix nanoseconds, on systems where programs cannot set it. Elsewhere it is
	// zero.
	Born int64 `json:"born,string,omitzero"`
}

// Same reports whether two IDs are of the same file. It prefers the creation time, because file systems reuse inodes,
// and some renumber them at each mount.
func (id ID) Same(other ID) bool {
	if id.Born != 0 && other.Born != 0 {
		return id.Born == other.Born
	}
	return id.Number == other.Number
}
