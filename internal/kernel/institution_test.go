package kernel_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/service/cases"
)

// decodeFields fills a request in from a transcript's fields.
func decodeFields[T any](request T, fields string) T {
	must(0, canon.Decode(canon.Bytes(parseYAML("{"+fields+"}")), &request))
	return request
}

// runAuthorityCommand plays the commands for delegation, approvals in advance, cases and claims.
func (w *world) runAuthorityCommand(verb, head, tail string) string {
	ctx, registry := w.t.Context(), cases.New(w.Store, w.Releases())
	switch verb {
	case "delegate":
		made, err := w.authority().Delegate(ctx, w.grant(), decodeFields(api.NewGrant{Terms: api.Terms{Agent: "agent:" + head}}, tail))
		w.tokens[head] = made.Token
		return formatDenial(err)
	case "issue":
		_, err := w.authority().IssueGrant(ctx, admin, decodeFields(api.NewGrant{Terms: api.Terms{Requestor: "person:clerk", Agent: "agent:" + head}, TTL: api.Duration(time.Hour)}, tail))
		return formatDenial(err)
	case "recall":
		other, _, err := w.authority().GrantByToken(ctx, w.tokens[head])
		_, err = w.authority().RevokeOwnGrant(ctx, w.grant(), must(other, err).ID)
		return formatDenial(err)
	case "advance":
		given, err := w.PreApprove(ctx, w.person(head), decodeFields(api.NewAdvance{Action: "pay", Requestor: "person:clerk", Expires: api.Duration(30 * time.Minute)},
			strings.ReplaceAll(tail, "$state", strconv.Quote(w.stateHash))))
		w.lastID = given.ID
		return formatDenial(err)
	case "withdraw":
		_, err := w.WithdrawPreApproval(ctx, w.person(head), w.lastID)
		return formatDenial(err)
	case "case":
		id, by, _ := strings.Cut(head, "@")
		c, err := registry.Put(ctx, w.person(cmp.Or(by, "caseworker")), id, decodeFields(api.CaseUpdate{Status: "approved"}, tail))
		if err != nil {
			return formatDenial(err)
		}
		return fmt.Sprint("v", c.Version)
	case "add-claim", "promote":
		return w.addClaim(registry, verb == "promote", head, tail)
	case "offer":
		output, err := registry.OfferOutput(ctx, w.grant(), head, decodeFields(api.Output{Kind: "limits"}, tail))
		w.lastID = output.ID
		return formatDenial(err)
	}
	f, err := registry.GetForAgent(ctx, w.grant(), head, tail)
	for n, id := range w.intents {
		f.Text = strings.ReplaceAll(f.Text, id, fmt.Sprint("#", n+1))
	}
	return joinWords(formatDenial(err), f.Text)
}

// addClaim takes its times as spans from now. A promotion is of the last output, or else of the last candidate.
func (w *world) addClaim(registry *cases.Service, promotes bool, id, fields string) string {
	asked := decodeFields(struct {
		api.NewClaim
		Starts api.Duration `json:"starts"`
		Lasts  api.Duration `json:"lasts"`
	}{NewClaim: api.NewClaim{Kind: "limits"}, Lasts: api.Duration(24 * time.Hour)}, fields)
	c, now := asked.NewClaim, time.Now().Truncate(time.Minute)
	c.ValidUntil = now.Add(time.Duration(asked.Starts + asked.Lasts))
	if asked.Starts > 0 {
		c.ValidFrom = now.Add(time.Duration(asked.Starts))
	}
	if c.Purposes == nil {
		c.Purposes = []string{"*"}
	}
	if promotes {
		c.From = cmp.Or(w.lastID, w.last.Candidate)
	} else if c.Source = "manual"; c.Content == nil {
		c.Content = []byte(`{"most":"900 GBP"}`)
	}
	_, err := registry.AddClaim(w.t.Context(), w.person("caseworker"), id, c)
	w.refusal = ""
	if err != nil {
		w.refusal = err.Error()
	}
	return formatDenial(err)
}
