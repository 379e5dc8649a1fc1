package store

import (
	"strings"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
)

// maxGrantsPerCommit limits the grants that are tracked for one commit. The grants that a revocation names come first,
// and revoking them again also revokes their descendants.
const maxGrantsPerCommit = 64

// Revocation is the revocation of a grant, or the removal of a person or a worker, with the commit that made it.
type Revocation struct {
	Type    evidence.Type `json:"type"`
	Subject string        `json:"subject"`
	Commit  Commit        `json:"commit"`
}

// revocationsIn returns the revocations among a commit's events. It leaves out those by agents, which could otherwise
// crowd out the others.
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

// TakeRevocations returns the revocations that this process has committed since the last call. The caller keeps them
// outside the database, so that it can repeat any that the database loses.
func (s *Store) TakeRevocations() []Revocation {
	s.commits.mu.Lock()
	defer s.commits.mu.Unlock()
	taken := s.commits.revocations
	s.commits.revocations = nil
	return taken
}
