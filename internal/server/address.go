package server

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
)

// Address is how commands on this machine find the server that uses a data folder.
type Address struct {
	URLs Doors `json:"urls"`
	// Console is where the console was when the server started.
	Console string `json:"console,omitempty"`
	// Certificate is the path of the server's certificate, if it has one.
	Certificate string `json:"certificate,omitempty"`
	// Folder is the data folder that the server uses.
	Folder osfile.ID `json:"folder,omitzero"`
}

// ReadAddress reads the address in a data folder. One that was copied from another folder counts as missing.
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

// IsCopy reports whether a data folder is not the one that a server said it uses. A server of 0.1.0 did not say.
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
	}
	return cmp.Or(err, osfile.Replace(filepath.Join(s.config.Data, addressFile), canon.Encode(address)))
}

// removeAddressFile keeps commands from sending the admin token to whatever takes the port next.
func (s *Server) removeAddressFile() {
	if address, err := ReadAddress(s.config.Data); err == nil && address.URLs == s.URLs {
		_ = os.Remove(filepath.Join(s.config.Data, addressFile))
	}
}
