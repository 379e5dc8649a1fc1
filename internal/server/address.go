package server

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/private"
)

// Address is how commands on this machine find the server that uses a data folder.
type Address struct {
	URLs Doors `json:"urls"`
	// Console is where the console was when the server started.
	Console string `json:"console,omitempty"`
	// Certificate is the path of the server's certificate, if it has one.
	Certificate string `json:"certificate,omitempty"`
}

// Find reads the address in a data folder.
func Find(data string) (address Address, err error) {
	text, err := os.ReadFile(filepath.Join(data, addressFile))
	if err == nil {
		err = canon.Decode(text, &address)
	}
	return address, err
}

func (s *Server) announce() (err error) {
	address := Address{URLs: s.URLs, Console: s.ConsoleURL()}
	if s.config.TLSCert != "" {
		address.Certificate, err = filepath.Abs(s.config.TLSCert)
	}
	return cmp.Or(err, private.Replace(filepath.Join(s.config.Data, addressFile), canon.Encode(address)))
}

// withdraw keeps commands from sending the admin token to whatever takes the port next.
func (s *Server) withdraw() {
	if address, err := Find(s.config.Data); err == nil && address.URLs == s.URLs {
		_ = os.Remove(filepath.Join(s.config.Data, addressFile))
	}
}
