package server

import (
	"cmp"
	"strings"

	"github.com/doorsill/doorsill/internal/identity"
)

// linkBase is the URL under which people reach the operator door.
func (s *Server) linkBase() string {
	return cmp.Or(s.deployment.Current().Identity.URLs[identity.OperatorDoor], strings.Replace(s.URLs.Operator, "//127.0.0.1:", "//localhost:", 1))
}
