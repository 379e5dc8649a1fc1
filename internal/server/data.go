package server

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/doorsill/doorsill/internal/authority"
	"github.com/doorsill/doorsill/internal/canon"
)

// The files of the data folder.
const (
	DatabaseFile   = "doorsill.db"
	AdminTokenFile = "admin.token"
	addressFile    = "server.json"
)

// Address is how commands on this machine find the server that last used a data folder.
type Address struct {
	URLs Doors `json:"urls"`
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
	address := Address{URLs: s.URLs}
	if s.config.TLSCert != "" {
		address.Certificate, err = filepath.Abs(s.config.TLSCert)
	}
	return cmp.Or(err, writeFile(filepath.Join(s.config.Data, addressFile), canon.Encode(address)))
}

// ReadAdminToken reads the admin token in a data folder.
func ReadAdminToken(data string) (string, error) {
	text, err := os.ReadFile(filepath.Join(data, AdminTokenFile))
	return strings.TrimSpace(string(text)), err
}

// adminToken reads the admin token, and makes one if there is none.
func adminToken(data string) (string, error) {
	const shortest = 24
	path := filepath.Join(data, AdminTokenFile)
	token, err := ReadAdminToken(data)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		token = authority.NewToken(authority.PersonPrefix)
		err = writeFile(path, []byte(token))
	case err == nil && (len(token) < shortest || len(strings.Fields(token)) != 1):
		err = fmt.Errorf("%s must hold one token of %d characters or more; delete it to get a new one", path, shortest)
	}
	return token, err
}

// writeFile writes a line that only its owner can read, whole or not at all.
func writeFile(path string, line []byte) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	_, err = f.Write(append(line, '\n'))
	if err = cmp.Or(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return os.Rename(f.Name(), path)
}
