package store

import (
	"strings"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
)

// maxGrantsPerCommit is enough for the grants that a revocation names. Their descendants come after them.
const maxGrantsPerCommit = 64

// Revocation is the end of a grant, a person or a worker, with the commit that made it.
type Revocation struct {
	Type    evidence.Type `json:"type"`
	Subject string        `json:"subject"`
	Commit  Commit        `json:"commit"`
}

// revocationsIn leaves out those by agents, who could otherwise crowd out the others.
func revocationsIn(events []kernel.Event, commit Commit) (all []Revocation) {
	for _, e := range events {
		by, _ := e.Data["by"].(string)
		grant := e.Type == evidence.GrantRevoked && !strings.HasPrefix(by, "agent:") && len(all) < maxGrantsPerCommit
		if grant || e.Type == evidence.PersonRemoved || e.Type == evidence.WorkerRemoved {
			all = append(all, Revocation{e.Type, e.Subject, commit})
		}
	}
	return all
}

// TakeRevocations gives those that this process has committed since it was last called.
func (s *Store) TakeRevocations() []Revocation {
	s.commits.mu.Lock()
	defer s.commits.mu.Unlock()
	taken := s.commits.revocations
	s.commits.revocations = nil
	return taken
}
