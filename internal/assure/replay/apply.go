package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// storedCase is the current version of a case. Its claims are stored separately, because few decisions need them.
type storedCase struct {
	Case   *api.Case `json:"case"`
	Erased bool      `json:"erased"`
}

// apply updates the replayer's state with the record's next event.
func (rp *replayer) apply(e *event) (err error) {
	if rp.keepTimelines {
		rp.db.add("timeline "+e.Subject, string(canon.Encode(e)))
	}
	switch d := &e.Data; e.Type {
	case evidence.CandidateRecorded:
		rp.candidates[d.Candidate] = e
	case evidence.DecisionMade:
		candidate := rp.candidates[d.Candidate]
		delete(rp.candidates, d.Candidate)
		if candidate == nil {
			return errors.New("it decides a candidate that was never recorded")
		}
		return rp.decide(candidate, e)
	case evidence.PersonEnrolled:
		rp.roles[e.Subject] = d.Roles
	case evidence.PersonRemoved:
		delete(rp.roles, e.Subject)
	case evidence.SendingHalted:
		halt := api.Halt{Connector: e.Subject, At: e.Time}
		err = e.read(&halt)
		rp.halts[e.Subject] = halt
	case evidence.SendingResumed:
		delete(rp.halts, e.Subject)
	case evidence.GrantRevoked:
		if g := get[kernel.Grant](rp.db, "grant "+e.Subject); g != nil {
			g.RevokedAt = e.Time
			rp.db.put("grant "+e.Subject, g)
		}
	case evidence.ContentErased:
		if get[storedCase](rp.db, "case "+e.Subject) != nil {
			rp.db.put("case "+e.Subject, storedCase{})
			rp.db.put("claims "+e.Subject, nil)
		}
	case evidence.TurnOpened, evidence.RunChanged, evidence.ReadReturned:
		rp.applyRunEvent(e)
	case evidence.ReleaseActivated, evidence.TrialBegan, evidence.GrantIssued, evidence.CaseUpdated,
		evidence.ClaimAdded, evidence.StateRead:
		return rp.storeContent(e)
	default:
		if d.State != "" {
			rp.applyIntentEvent(e)
		}
	}
	return err
}

// storeContent stores the release, grant, case, claim or state in an event. Later decisions refer to these by id only.
func (rp *replayer) storeContent(e *event) error {
	var content struct {
		Files     jsontext.Value `json:"files"`
		Grant     *kernel.Grant  `json:"grant"`
		Case      *api.Case      `json:"case"`
		Claim     *api.CaseClaim `json:"claim"`
		StateHash string         `json:"state_hash"`
		kernel.RecordedState
	}
	if err := e.read(&content); err != nil {
		return err
	}
	switch {
	case e.Type == evidence.CaseUpdated:
		rp.db.put("case "+e.Subject, storedCase{content.Case, e.erased()})
	case content.Files != nil:
		rp.db.put("release "+e.Subject, content.Files)
	case content.Grant != nil:
		rp.db.put("grant "+e.Subject, content.Grant)
	case content.StateHash != "":
		rp.db.put("seen "+content.StateHash, content.RecordedState)
	case content.Claim != nil:
		added, claims := content.Claim, rp.claims(e.Subject)
		for _, old := range claims {
			if old.ID == added.Supersedes {
				kernel.Supersede(old, added)
			}
		}
		rp.db.put("claims "+e.Subject, append(claims, added))
	}
	return nil
}

func (rp *replayer) claims(subject string) []*api.CaseClaim {
	return *cmp.Or(get[[]*api.CaseClaim](rp.db, "claims "+subject), new([]*api.CaseClaim))
}

// grantChain returns a grant followed by its ancestors, or nil if the record lacks any of them.
func (rp *replayer) grantChain(id string) []*kernel.Grant {
	grants := []*kernel.Grant{get[kernel.Grant](rp.db, "grant "+id)}
	for n := 0; grants[0] != nil && n < len(grants[0].Ancestors); n++ {
		grants = append(grants, get[kernel.Grant](rp.db, "grant "+grants[0].Ancestors[n].Grant))
	}
	if slices.Contains(grants, nil) {
		return nil
	}
	return grants
}

// maxCachedReleases limits how many of the record's releases are kept compiled.
const maxCachedReleases = 16

// releaseByDigest returns the recorded release with this digest, with its connectors disconnected.
func (rp *replayer) releaseByDigest(digest string) (*release.Release, error) {
	if rp.branch != nil && rp.branch.Digest == digest {
		return rp.branch, nil
	} else if r := rp.releases[digest]; r != nil {
		return r, nil
	}
	files := get[jsontext.Value](rp.db, "release "+digest)
	if files == nil {
		return nil, fmt.Errorf("the record lacks its release %.80s", digest)
	}
	options := rp.Load
	options.Offline = true // the release is untrusted, so it must not read local variables or files
	r, err := release.Restore(*files, options)
	if err != nil {
		return nil, fmt.Errorf("its release %.80s cannot be loaded by this version of doorsill: %s", digest, err.Error())
	}
	r.Close()
	if len(rp.releases) == maxCachedReleases {
		clear(rp.releases)
	}
	rp.releases[digest] = rp.disconnect(r)
	return rp.releases[digest], nil
}

// disconnect returns a copy of r whose connectors make no calls. Their destinations are unique to this replay, so no
// recorded approval can match the digest of an intent that the replay creates.
func (rp *replayer) disconnect(r *release.Release) *release.Release {
	fake := r.WithFakeConnectors(rp.World, func(*release.Connector) connector.Connector { return nullConnector{} })
	for name, c := range r.Connectors {
		fake.Connectors[name].Leased = c.Leased // a grant may be restricted to workers
	}
	return fake
}

type nullConnector struct{}

func (nullConnector) Close() {}

func (nullConnector) Do(context.Context, canon.Object) connector.Outcome {
	return connector.UnsentLocally("a replay makes no call")
}
