package kernel

import (
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// LastRead is what a grant was last shown of some resources. Its JSON is what the store keeps.
type LastRead struct {
	Grant     string   `json:"-"`
	Resources []string `json:"-"`
	// Facts has the digest of each bound fact, under read.fact.
	Facts map[string]string `json:"facts"`
	// Later is the states of the grant's own intents that have moved on those resources since.
	Later []api.State `json:"-"`
}

// LastRead is what to remember of a reading that the agent has been shown, or nil for nothing.
func (c *Candidate) LastRead(r *Reading) *LastRead {
	facts := c.fingerprints(r)
	if len(facts) == 0 || len(c.Normal.Resources) == 0 || len(r.Assumed) > 0 {
		return nil
	}
	return &LastRead{Grant: c.grant.ID, Resources: c.Normal.Resources, Facts: facts}
}

// fingerprints are keyed, because they outlast erasure and each stands for a single fact.
func (c *Candidate) fingerprints(r *Reading) map[string]string {
	digests := c.Action.Fingerprints(r.Facts)
	for name, digest := range digests {
		digests[name] = r.key.Digest(digest)
	}
	return digests
}

// changedFacts says, of each fact that both a reading and the grant's last one have, whether it has moved. It is nil if there are none.
func (c *Candidate) changedFacts(last *LastRead, r *Reading) (moved map[string]bool) {
	if last == nil || !r.Complete || (FollowUps{Later: last.Later}).supersedes() {
		return nil
	}
	for name, now := range c.fingerprints(r) {
		if last.Facts[name] == "" {
			continue
		} else if moved == nil {
			moved = map[string]bool{}
		}
		moved[name] = last.Facts[name] != now
	}
	return moved
}

// checkLastRead holds a reading against the grant's last one. It says whether that binds the proposal, and why it conflicts.
func (c *Candidate) checkLastRead(last *LastRead, r *Reading) (binds bool, why []api.Reason) {
	shared := c.changedFacts(last, r)
	if moved := slices.DeleteFunc(canon.Keys(shared), func(name string) bool { return !shared[name] }); len(moved) > 0 {
		why = append(why, reason(api.StateChanged, "%s changed after you last read it; read it again", strings.Join(moved, " and ")))
	}
	return shared != nil, why
}
