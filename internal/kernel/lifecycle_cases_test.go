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

// decodeFields decodes a transcript's YAML fields over the defaults in request.
func decodeFields[T any](request T, fields string) T {
	must(0, canon.Decode(canon.Bytes(parseYAML("{"+fields+"}")), &request))
	return request
}

// runAuthorityCommand runs the transcript commands for delegation, pre-approvals, cases and claims.
func (w *world) runAuthorityCommand(verb, head, tail string) string {
	ctx, service := w.t.Context(), cases.New(w.Store, w.Releases())
	switch verb {
	case "delegate":
		made, err := w.authService().Delegate(ctx, w.grant(),
			decodeFields(api.NewGrant{Terms: api.Terms{Agent: "agent:" + head}}, tail))
		w.tokens[head] = made.Token
		return formatDenial(err)
	case "issue":
		_, err := w.authService().IssueGrant(ctx, admin, decodeFields(api.NewGrant{
			Terms: api.Terms{Requestor: "person:clerk", Agent: "agent:" + head}, TTL: api.Duration(time.Hour),
		}, tail))
		return formatDenial(err)
	case "recall":
		other, _, err := w.authService().GrantByToken(ctx, w.tokens[head])
		_, err = w.authService().RevokeOwnGrant(ctx, w.grant(), must(other, err).ID)
		return formatDenial(err)
	case "advance":
		given, err := w.PreApprove(ctx, w.person(head), decodeFields(api.NewAdvance{
			Action: "pay", Requestor: "person:clerk", Expires: api.Duration(30 * time.Minute),
		},
			strings.ReplaceAll(tail, "$state", strconv.Quote(w.stateHash))))
		w.lastID = given.ID
		return formatDenial(err)
	case "withdraw":
		_, err := w.WithdrawPreApproval(ctx, w.person(head), w.lastID)
		return formatDenial(err)
	case "case":
		id, by, _ := strings.Cut(head, "@")
		c, err := service.Put(ctx, w.person(cmp.Or(by, "caseworker")), id,
			decodeFields(api.CaseUpdate{Status: "approved"}, tail))
		if err != nil {
			return formatDenial(err)
		}
		return fmt.Sprint("v", c.Version)
	case "add-claim", "promote":
		return w.addClaim(service, verb == "promote", head, tail)
	case "offer":
		output, err := service.OfferOutput(ctx, w.grant(), head, decodeFields(api.Output{Kind: "limits"}, tail))
		w.lastID = output.ID
		return formatDenial(err)
	}
	f, err := service.GetForAgent(ctx, w.grant(), head, tail)
	for n, id := range w.intents {
		f.Text = strings.ReplaceAll(f.Text, id, fmt.Sprint("#", n+1))
	}
	return joinWords(formatDenial(err), f.Text)
}

// addClaim adds a claim whose times are given as durations from now. A promotion uses the last output, or else the
// last candidate.
func (w *world) addClaim(service *cases.Service, promotes bool, id, fields string) string {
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
	} else {
		c.Source = "manual"
		if c.Content == nil {
			c.Content = []byte(`{"most":"900 GBP"}`)
		}
	}
	_, err := service.AddClaim(w.t.Context(), w.person("caseworker"), id, c)
	w.refusal = ""
	if err != nil {
		w.refusal = err.Error()
	}
	return formatDenial(err)
}
