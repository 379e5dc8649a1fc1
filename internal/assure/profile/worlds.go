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

// Misclassified counts, for each of three strategies, how many of the sixteen worlds it gets wrong.
type Misclassified struct {
	// Protocol sends if the credential is valid, and believes the target's response.
	Protocol int `json:"protocol"`
	// Boundary is like Protocol, but also checks that the authority is current.
	Boundary int `json:"boundary"`
	// Full is what Doorsill actually does under the contract.
	Full int `json:"full"`
}

// world is one combination of four conditions: the credential is valid, the authority behind it is current, a request
// would take effect, and the target would report success.
type world struct{ credential, authority, effect, receipt bool }

// conclusion says whether a strategy sends the request, and whether it then reports success.
type conclusion struct{ sent, succeeded bool }

func conclude(sent, evidence bool) conclusion { return conclusion{sent, sent && evidence} }

func (p profiler) sixteenWorlds() (wrong Misclassified, err error) {
	for bits := range 16 {
		w := world{bits&8 != 0, bits&4 != 0, bits&2 != 0, bits&1 != 0}
		full, err := p.simulate(w)
		if err != nil {
			return wrong, fmt.Errorf("%s: %w", p.Location(), err)
		}
		correct := conclude(w.credential && w.authority, w.effect)
		if conclude(w.credential, w.receipt) != correct {
			wrong.Protocol++
		}
		if conclude(w.credential && w.authority, w.receipt) != correct {
			wrong.Boundary++
		}
		if full != correct {
			wrong.Full++
		}
	}
	return wrong, nil
}

// simulate runs the proposal in a world, over REST. If the authority is not current, the grant is revoked after the
// decision. The target treats every attempt in the same way.
func (p profiler) simulate(w world) (conclusion, error) {
	sim, proposal := p.Begin(p.ctx)
	token := sim.Token(p.Grant)
	if !w.credential {
		token = auth.NewToken(auth.AgentPrefix)
	}
	d, err := p.doors.Agent(token).Propose(p.ctx, proposal, client.Options{})
	if problem, is := errors.AsType[*api.Problem](err); is && problem.Status == http.StatusUnauthorized {
		err = nil
	}
	if err != nil || d.Intent == nil {
		return conclusion{}, err
	}
	p.Approve(sim, d.Intent)
	if !w.authority {
		sim.Must(sim.Revoke(p.Grant))
	}
	sim.FaultPersists = true
	switch {
	case !w.effect && !w.receipt:
		sim.Fault = assure.LoseRequest
	case !w.effect:
		sim.Fault = assure.FalseSuccess
	case !w.receipt:
		sim.Fault = assure.LoseReply
	}
	p.Settle(sim)
	i := sim.Intent(d.Intent.ID)
	return conclusion{len(i.Attempts) > 0, assure.DoneOrPending(i)}, sim.Err()
}
