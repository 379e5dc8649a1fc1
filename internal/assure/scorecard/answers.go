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

// sentIntent is an intent with at least one attempt. Each method answers the question of one primitive, or returns an
// empty answer and an error that says what the export lacks.
type sentIntent struct {
	*evidence.Envelope
	drill  *Drill
	action *release.Action
}

var (
	errErased   = errors.New("its content is erased")
	errContract = errors.New("its contract cannot be rebuilt")
)

func (s sentIntent) identity() (string, error) {
	who := s.Authority
	if who.Requestor == "" || who.Agent == "" || who.Workloads[0] == "" {
		return "", errors.New("one of its three principals is not named")
	}
	return fmt.Sprintf("%s asked, %s proposed, and %s executed", who.Requestor, who.Agent,
		strings.Join(who.Workloads, " and ")), nil
}

func (s sentIntent) state() (string, error) {
	context := s.Context
	if context.StateHash == "" {
		return "", errErased
	}
	answer := "the facts " + cmp.Or(string(context.Facts), "{}")
	if context.Case == "" {
		return answer, nil
	}
	c := s.drill.versions[[2]string{kernel.CaseSubject(context.Case), fmt.Sprint(context.CaseVersion)}]
	if c.ID == "" {
		return "", fmt.Errorf("version %d of its case is missing", context.CaseVersion)
	}
	return fmt.Sprintf("%s, and the case %s at version %d, which was %s", answer, c.ID, c.Version, c.Status), nil
}

func (s sentIntent) context() (string, error) {
	if s.Context.StateHash == "" {
		return "", errErased
	}
	var all []string
	for _, cited := range s.Context.Citations {
		c := s.drill.claims[[2]string{kernel.CaseSubject(s.Context.Case), cited.ID}]
		if c.Content == nil || canon.Digest("claim", canon.Value(c.Content)) != cited.Digest {
			return "", fmt.Errorf("the claim %s is missing, or differs from the one that was cited", cited.ID)
		}
		all = append(all, fmt.Sprintf("%s from %s, for %s until %s", c.ID, c.Source, strings.Join(c.Purposes, " or "),
			c.ValidUntil.UTC().Format(time.RFC3339)))
	}
	return cmp.Or(strings.Join(all, "; "), "none: it relies on the facts that Doorsill itself read"), nil
}

func (s sentIntent) contract() (string, error) {
	if s.action == nil {
		return "", errContract
	} else if s.Action.Args == nil {
		return "", errErased
	}
	return fmt.Sprintf("%s at %s, with %s", s.Action.Name, s.Action.Contract, s.Action.Args), nil
}

func (s sentIntent) authority() (string, error) {
	var g api.Grant
	if err := canon.Decode(s.Authority.Terms, &g); err != nil || g.ID != s.Authority.Grant {
		return "", errors.New("the terms of its grant are missing")
	}
	parts := []string{fmt.Sprintf("%s from %s, for %s until %s", g.ID, g.Issuer, strings.Join(g.Actions, ", "),
		g.ExpiresAt.UTC().Format(time.RFC3339))}
	for _, o := range s.Authority.Approvals {
		parts = append(parts, o.By+" "+o.Said)
	}
	return strings.Join(parts, "; "), nil
}

func (s sentIntent) effect() (string, error) {
	state, seen := s.State.State, s.Evidence.Observed
	switch last := s.Evidence.Attempts[len(s.Evidence.Attempts)-1]; {
	case state == api.Reported:
		return "", errors.New("it is only reported: no readback confirmed the effect")
	case seen != nil:
		return fmt.Sprintf("it is %s, and its last readback found it %s", state, seen.Finding), nil
	case state.Void() && last.Claimed != nil:
		return fmt.Sprintf("none: it %s, and its last attempt was %s", state, last.Claimed.Outcome), nil
	}
	return "", fmt.Errorf("it is %s, and has not been read back", state)
}

func (s sentIntent) recovery() (string, error) {
	switch {
	case s.action == nil:
		return "", errContract
	case s.Identity.Key == "" || s.Evidence.Attempts[0].Request == nil:
		return "", errErased
	case s.action.Recovery.Readback:
		connectors := strings.Join(s.action.ReadbackConnectors(), " and ")
		return "by a readback through " + connectors + ", with the key " + s.Identity.Key, nil
	case s.action.Recovery.Replay:
		return "by asking the target again under the key " + s.Identity.Key, nil
	}
	return "", errors.New("its contract has no readback, so only a person can find out the outcome")
}
