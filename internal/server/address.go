package server

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
)

// Address is the content of server.json, which tells commands on this machine how to reach the data folder's server.
type Address struct {
	URLs Doors `json:"urls"`
	// Console is the console's URL at the time when the server started.
	Console string `json:"console,omitempty"`
	// Certificate is the path of the server's certificate, if it has one.
	Certificate string `json:"certificate,omitempty"`
	// Folder identifies the data folder that the server uses, so that a copy of it can be recognised.
	Folder osfile.ID `json:"folder,omitzero"`
}

// ReadAddress reads the address file in a data folder. If the file was copied from another folder, the error is
// [fs.ErrNotExist].
func ReadAddress(data string) (address Address, err error) {
	text, err := os.ReadFile(filepath.Join(data, addressFile))
	if err == nil {
		err = canon.Decode(text, &address)
	}
	if err == nil && IsCopy(data, address.Folder) {
		return Address{}, fmt.Errorf("the %s in %s was copied from another folder: %w", addressFile, data, fs.ErrNotExist)
	}
	return address, err
}

// IsCopy reports whether a data folder differs from the one that a server recorded as served. It reports false if
// served is zero, because version 0.1.0 did not record its folder.
func IsCopy(data string, served osfile.ID) bool {
	id, err := osfile.Identify(data)
	return served != (osfile.ID{}) && (err != nil || !id.Same(served))
}

func (s *Server) writeAddressFile() error {
	folder, err := osfile.Identify(s.config.Data)
	if err != nil {
		return err
	}
	address := Address{URLs: s.URLs, Console: s.ConsoleURL(), Folder: folder}
	if s.config.TLSCert != "" {
		address.Certificate, err = filepath.Abs(s.config.TLSCert)
		if err != nil {
			return err
		}
	}
	return osfile.Replace(filepath.Join(s.config.Data, addressFile), canon.Encode(address))
}

// removeAddressFile deletes the address file if it is still this server's. Otherwise commands could send the admin
// token to whichever process takes the port next.
func (s *Server) removeAddressFile() {
	if address, err := ReadAddress(s.config.Data); err == nil && address.URLs == s.URLs {
		_ = os.Remove(filepath.Join(s.config.Data, addressFile))
	}
}
