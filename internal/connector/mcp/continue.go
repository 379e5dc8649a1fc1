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

// maxRounds is the most requests that one call may take.
const maxRounds = 10

const (
	errTooManyRounds connector.SafeError = "the server keeps asking for the call to be continued"
	errNotContinued  connector.SafeError = "the server began the call, and did not accept its continuation"
)

// requestToCompletion makes a request, and continues it for as long as the server answers input_required without
// needing input from a person or a model. It then waits for the memory to decode the result.
func (s *session) requestToCompletion(ctx context.Context, method string, params canon.Object, header nethttp.Header) rpcResult {
	t := s.roundTrip(ctx, method, maps.Clone(params), header)
	for round := 1; errors.Is(t.err, errNeedsInput); round++ {
		next := s.continuation(t.result)
		if len(next) == 0 {
			return t
		}
		if round == maxRounds {
			return rpcResult{sent: true, err: errTooManyRounds}
		}
		maps.Copy(next, params)
		t = s.roundTrip(ctx, method, next, header)
		// An earlier round may have had an effect, so a failure now cannot mean that the call was not sent or was
		// refused.
		if t.err != nil && (!t.sent || t.serverError() != nil || errors.As(t.err, new(statusError))) {
			return rpcResult{sent: true, err: errNotContinued}
		}
	}
	if t.err == nil {
		t.err = reserveMemory(ctx, t.result)
	}
	return t
}

// continuation returns the parameters that continue a request after input_required. They are empty if we cannot
// continue it.
func (s *session) continuation(result canon.Object) canon.Object {
	params, responses := pick(result, "requestState"), canon.Object{}
	id, _ := jsonrpc.MakeID("input") // cannot fail for a string
	for key, request := range asObject(result["inputRequests"]) {
		response := s.handleRequest(&jsonrpc.Request{ID: id, Method: canon.Text(asObject(request)["method"])})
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
