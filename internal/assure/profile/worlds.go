package profile

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/service/auth"
)

// Misclassified is how many of the sixteen worlds each rule gets wrong.
type Misclassified struct {
	// Protocol goes by the credential and the receipt.
	Protocol int `json:"protocol"`
	// Boundary checks the authority too.
	Boundary int `json:"boundary"`
	// Full is what the kernel does under the contract.
	Full int `json:"full"`
}

// world says whether the credential is good, the authority behind it is current, a
// request would take effect, and the target would answer that it had.
type world struct{ credential, authority, effect, receipt bool }

// conclusion says whether the request is let out, and whether it is then called a success.
type conclusion struct{ released, succeeded bool }

func concluding(released, evidence bool) conclusion {
	return conclusion{released, released && evidence}
}

func (s subject) sixteenWorlds() (wrong Misclassified, err error) {
	for bits := range 16 {
		w := world{bits&8 != 0, bits&4 != 0, bits&2 != 0, bits&1 != 0}
		full, err := s.live(w)
		if err != nil {
			return wrong, fmt.Errorf("%s: %w", s.Base.Place(), err)
		}
		for count, got := range map[*int]conclusion{
			&wrong.Protocol: concluding(w.credential, w.receipt), &wrong.Boundary: concluding(w.credential && w.authority, w.receipt), &wrong.Full: full,
		} {
			if got != concluding(w.credential && w.authority, w.effect) {
				*count++
			}
		}
	}
	return wrong, nil
}

// live plays a world through the REST door. Its authority lapses after the decision, and its target treats every attempt alike.
func (s subject) live(w world) (conclusion, error) {
	p, proposal := s.Begin(s.ctx, s.stage)
	token := p.Token(s.Grant)
	if !w.credential {
		token = auth.NewToken(auth.AgentPrefix)
	}
	d, err := s.doors.Agent(token).Propose(s.ctx, proposal, client.Options{})
	if problem, is := errors.AsType[*api.Problem](err); is && problem.Status == http.StatusUnauthorized {
		err = nil
	}
	if err != nil || d.Intent == nil {
		return conclusion{}, err
	}
	s.Approve(p, d.Intent)
	if !w.authority {
		p.Must(p.Revoke(s.Grant))
	}
	p.Lasting, p.Fault = true, map[[2]bool]assure.Fault{{true, false}: assure.LoseReply, {false, true}: assure.FalseSuccess, {false, false}: assure.LoseRequest}[[2]bool{w.effect, w.receipt}]
	s.Settle(p)
	i := p.Intent(d.Intent.ID)
	return conclusion{len(i.Attempts) > 0, assure.Taken(i)}, p.Err()
}
