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

// file is a case as it stands. Its claims are kept apart, since few decisions need them.
type file struct {
	Case   *api.Case `json:"case"`
	Erased bool      `json:"erased"`
}

// follow takes in the next event.
func (w *world) follow(e *event) (err error) {
	if w.telling {
		w.shelf.add("story "+e.Subject, string(canon.Encode(e)))
	}
	switch d := &e.Data; e.Type {
	case evidence.CandidateRecorded:
		w.proposed[d.Candidate] = e
	case evidence.DecisionMade:
		candidate := w.proposed[d.Candidate]
		delete(w.proposed, d.Candidate)
		if candidate == nil {
			return errors.New("it decides a candidate that was never recorded")
		}
		return w.decide(candidate, e)
	case evidence.PersonEnrolled:
		w.roles[e.Subject] = d.Roles
	case evidence.PersonRemoved:
		delete(w.roles, e.Subject)
	case evidence.SendingHalted:
		halt := api.Halt{Connector: e.Subject, At: e.Time}
		err = e.read(&halt)
		w.halts[e.Subject] = halt
	case evidence.SendingResumed:
		delete(w.halts, e.Subject)
	case evidence.GrantRevoked:
		if g := get[kernel.Grant](w.shelf, "grant "+e.Subject); g != nil {
			g.RevokedAt = e.Time
			w.shelf.put("grant "+e.Subject, g)
		}
	case evidence.ContentErased:
		if get[file](w.shelf, "case "+e.Subject) != nil {
			w.shelf.put("case "+e.Subject, file{})
			w.shelf.put("claims "+e.Subject, nil)
		}
	case evidence.TurnOpened, evidence.RunChanged, evidence.ReadReturned:
		w.followRun(e)
	case evidence.ReleaseActivated, evidence.TrialBegan, evidence.GrantIssued, evidence.CaseUpdated, evidence.ClaimAdded, evidence.StateRead:
		return w.shelve(e)
	default:
		if d.State != "" {
			w.step(e)
		}
	}
	return err
}

// shelve keeps what later decisions name and do not repeat.
func (w *world) shelve(e *event) error {
	var content struct {
		Files     jsontext.Value `json:"files"`
		Grant     *kernel.Grant  `json:"grant"`
		Case      *api.Case      `json:"case"`
		Claim     *api.CaseClaim `json:"claim"`
		StateHash string         `json:"state_hash"`
		kernel.RecordedState
	}
	switch err := e.read(&content); {
	case err != nil:
		return err
	case e.Type == evidence.CaseUpdated:
		w.shelf.put("case "+e.Subject, file{content.Case, e.erased()})
	case content.Files != nil:
		w.shelf.put("release "+e.Subject, content.Files)
	case content.Grant != nil:
		w.shelf.put("grant "+e.Subject, content.Grant)
	case content.StateHash != "":
		w.shelf.put("seen "+content.StateHash, content.RecordedState)
	case content.Claim != nil:
		added, claims := content.Claim, w.claims(e.Subject)
		for _, old := range claims {
			if old.ID == added.Supersedes {
				kernel.Supersede(old, added)
			}
		}
		w.shelf.put("claims "+e.Subject, append(claims, added))
	}
	return nil
}

func (w *world) claims(subject string) []*api.CaseClaim {
	return *cmp.Or(get[[]*api.CaseClaim](w.shelf, "claims "+subject), new([]*api.CaseClaim))
}

// chain is a grant and then its ancestors, or nil if the record lacks one of them.
func (w *world) chain(id string) []*kernel.Grant {
	grants := []*kernel.Grant{get[kernel.Grant](w.shelf, "grant "+id)}
	for n := 0; grants[0] != nil && n < len(grants[0].Ancestors); n++ {
		grants = append(grants, get[kernel.Grant](w.shelf, "grant "+grants[0].Ancestors[n].Grant))
	}
	if slices.Contains(grants, nil) {
		return nil
	}
	return grants
}

// mostReleases is how many of the record's own are kept compiled.
const mostReleases = 16

// governing is the record's release with this digest.
func (w *world) governing(digest string) (*release.Release, error) {
	if w.branch != nil && w.branch.Digest == digest {
		return w.branch, nil
	} else if r := w.releases[digest]; r != nil {
		return r, nil
	}
	files := get[jsontext.Value](w.shelf, "release "+digest)
	if files == nil {
		return nil, fmt.Errorf("the record lacks its release %.80s", digest)
	}
	options := w.Load
	options.Offline = true // it is someone else's text, which gets none of this machine's variables and files
	r, err := release.Restore(*files, options)
	if err != nil {
		return nil, fmt.Errorf("its release %.80s cannot be loaded by this version of doorsill: %s", digest, err.Error())
	}
	r.Close()
	if len(w.releases) == mostReleases {
		clear(w.releases)
	}
	w.releases[digest] = w.staged(r)
	return w.releases[digest], nil
}

// staged is a release whose destinations are this world's, so no approval on record is of any intent here.
func (w *world) staged(r *release.Release) *release.Release {
	staged := r.WithFakeConnectors(w.World, func(*release.Connector) connector.Connector { return nowhere{} })
	for name, c := range r.Connectors {
		staged.Connectors[name].Leased = c.Leased // a grant may be for workers alone
	}
	return staged
}

type nowhere struct{}

func (nowhere) Close() {}

func (nowhere) Do(context.Context, canon.Object) connector.Outcome {
	return connector.Outcome{Delivery: connector.NotSent, Detail: "a replay makes no call", LocalFailure: true}
}
