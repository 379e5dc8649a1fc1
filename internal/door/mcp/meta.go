package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/tracing"
)

// The keys of _meta that are ours start with metaPrefix. Any that is not named here, such as a claim of approval, is ignored.
const (
	metaPrefix   = "doorsill/"
	metaDecision = metaPrefix + "decision"
)

var (
	traceparents = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)
	tracestates  = regexp.MustCompile(`^[ -~]{1,512}$`)
)

// proposal reads what a request brings besides its arguments.
// A client's _meta outranks what its model has put in the [contextArgument], which may be nil.
func proposal(meta map[string]any, given json.RawMessage) (api.Proposal, error) {
	p, err := readContext(given)
	if p.SinceLastRead = true; err != nil {
		return p, err
	}
	for _, field := range []struct {
		name string
		into any
	}{{"state_hash", &p.StateHash}, {"purpose", &p.Purpose}, {"case", &p.Case}, {"case_version", &p.CaseVersion}, {"claims", &p.Claims}, {"repeat_of", &p.RepeatOf}} {
		if value := meta[metaPrefix+field.name]; value != nil {
			if text, _ := json.Marshal(value); json.Unmarshal(text, field.into) != nil {
				return p, invalid("_meta[\"" + metaPrefix + field.name + "\"] has the wrong type")
			}
		}
	}
	if len(p.Claims) > 100 || slices.ContainsFunc(append([]string{p.StateHash, p.Purpose, p.Case, p.RepeatOf}, p.Claims...), unfit) {
		return p, invalid("_meta or " + contextArgument + " takes up to 100 claims, and texts of up to 200 characters on one line")
	}
	// W3C says to ignore a trace context that cannot be read.
	if parent, _ := meta["traceparent"].(string); traceparents.MatchString(parent) {
		p.Traceparent = parent
		if state, _ := meta["tracestate"].(string); tracestates.MatchString(state) {
			p.Tracestate = state
		}
	}
	return p, nil
}

func unfit(text string) bool {
	return utf8.RuneCountInString(text) > 200 || strings.ContainsFunc(text, unicode.IsControl)
}

func invalid(detail string) error { return &api.Problem{Status: http.StatusBadRequest, Detail: detail} }

// traced puts ctx in the trace of a request's own headers. In a session it has that of the request that opened it.
func traced(ctx context.Context, request sdk.Request) context.Context {
	header := cmp.Or(request.GetExtra(), new(sdk.RequestExtra)).Header
	return tracing.Under(tracing.Outside(ctx), header.Get(tracing.Parent), header.Get(tracing.State))
}
