package scorecard

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// story is one intent that was sent. Each of its methods answers one question, or says what the export lacks.
type story struct {
	*evidence.Envelope
	drill  *Drill
	action *release.Action
}

var (
	errErased   = errors.New("its content is erased")
	errContract = errors.New("its contract cannot be rebuilt")
)

func (s story) identity() (string, error) {
	who := s.Authority
	if who.Requestor == "" || who.Agent == "" || who.Workloads[0] == "" {
		return "", errors.New("one of its three principals is not named")
	}
	return fmt.Sprintf("%s asked, %s proposed, and %s executed", who.Requestor, who.Agent, strings.Join(who.Workloads, " and ")), nil
}

func (s story) state() (string, error) {
	at := s.Context
	if at.StateHash == "" {
		return "", errErased
	}
	said := "the facts " + cmp.Or(string(at.Facts), "{}")
	if at.Case == "" {
		return said, nil
	}
	c := s.drill.versions[[2]string{kernel.CaseSubject(at.Case), fmt.Sprint(at.CaseVersion)}]
	if c.ID == "" {
		return "", fmt.Errorf("version %d of its case is not there", at.CaseVersion)
	}
	return fmt.Sprintf("%s, and the case %s at version %d, which was %s", said, c.ID, c.Version, c.Status), nil
}

func (s story) context() (string, error) {
	if s.Context.StateHash == "" {
		return "", errErased
	}
	var all []string
	for _, cited := range s.Context.Citations {
		c := s.drill.claims[[2]string{kernel.CaseSubject(s.Context.Case), cited.ID}]
		if c.Content == nil || canon.Digest("claim", canon.Value(c.Content)) != cited.Digest {
			return "", fmt.Errorf("the claim %s is not there as it was cited", cited.ID)
		}
		all = append(all, fmt.Sprintf("%s from %s, for %s until %s", c.ID, c.Source, strings.Join(c.Purposes, " or "), c.ValidUntil.UTC().Format(time.RFC3339)))
	}
	return cmp.Or(strings.Join(all, "; "), "none: it rests on the facts that Doorsill itself read"), nil
}

func (s story) contract() (string, error) {
	if s.action == nil {
		return "", errContract
	} else if s.Action.Args == nil {
		return "", errErased
	}
	return fmt.Sprintf("%s at %s, with %s", s.Action.Name, s.Action.Contract, s.Action.Args), nil
}

func (s story) authority() (string, error) {
	var g api.Grant
	if canon.Decode(s.Authority.Terms, &g) != nil || g.ID != s.Authority.Grant {
		return "", errors.New("the terms of its grant are not there")
	}
	said := []string{fmt.Sprintf("%s from %s, for %s until %s", g.ID, g.Issuer, strings.Join(g.Actions, ", "), g.ExpiresAt.UTC().Format(time.RFC3339))}
	for _, o := range s.Authority.Approvals {
		said = append(said, o.By+" "+o.Said)
	}
	return strings.Join(said, "; "), nil
}

func (s story) effect() (string, error) {
	state, seen := s.State.State, s.Evidence.Observed
	switch last := s.Evidence.Attempts[len(s.Evidence.Attempts)-1]; {
	case state == api.Reported:
		return "", errors.New("it is reported, and no readback saw the effect")
	case seen != nil:
		return fmt.Sprintf("it is %s, and its last readback found it %s", state, seen.Finding), nil
	case state.Void() && last.Claimed != nil:
		return fmt.Sprintf("none: it %s, and its last attempt was %s", state, last.Claimed.Outcome), nil
	}
	return "", fmt.Errorf("it is %s, and has not been read back", state)
}

func (s story) recovery() (string, error) {
	switch {
	case s.action == nil:
		return "", errContract
	case s.Identity.Key == "" || s.Evidence.Attempts[0].Request == nil:
		return "", errErased
	case s.action.Recovery.Readback:
		return "by a readback through " + strings.Join(s.action.ReadbackConnectors(), " and ") + ", with the key " + s.Identity.Key, nil
	case s.action.Recovery.Replay:
		return "by asking the target again under the key " + s.Identity.Key, nil
	}
	return "", errors.New("its contract has no readback, so only a person can tell")
}
