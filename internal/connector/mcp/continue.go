package mcp

import (
	"context"
	"errors"
	"maps"
	nethttp "net/http"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// MaxRounds is how many requests one call may take.
const MaxRounds = 10

const (
	errTooManyRounds connector.SafeError = "the server keeps asking for the call to be continued"
	errNotContinued  connector.SafeError = "the server began the call, and did not accept its continuation"
)

// complete makes a request, and continues it for as long as the server answers input_required and asks nothing of a person or a model.
func (s *session) complete(ctx context.Context, method string, params canon.Object, header nethttp.Header) trip {
	t := s.ask(ctx, method, maps.Clone(params), header)
	for round := 1; errors.Is(t.err, errNeedsInput); round++ {
		next := s.continuation(t.result)
		if len(next) == 0 {
			return t
		}
		if round == MaxRounds {
			return trip{left: true, err: errTooManyRounds}
		}
		maps.Copy(next, params)
		t = s.ask(ctx, method, next, header)
		// An earlier round may have had an effect, so this one cannot show that the call was not sent, or was refused.
		if t.err != nil && (!t.left || t.said() != nil || errors.As(t.err, new(refusal))) {
			return trip{left: true, err: errNotContinued}
		}
	}
	return t
}

// continuation is the parameters that continue a request after input_required, or none if it cannot be continued.
func (s *session) continuation(result canon.Object) canon.Object {
	params, responses := pick(result, "requestState"), canon.Object{}
	id, _ := jsonrpc.MakeID("input") // it is a string
	for key, request := range mapping(result["inputRequests"]) {
		response := s.heard(&jsonrpc.Request{ID: id, Method: canon.Text(mapping(request)["method"])})
		if response == nil || response.Error != nil {
			return nil
		}
		responses[key] = response.Result
	}
	if len(responses) > 0 {
		params["inputResponses"] = responses
	}
	return params
}
