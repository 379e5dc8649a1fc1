package provider

import (
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// streamedCalls collects the argument fragments of a Responses stream. Some servers give an item a new id in
// each event, so a fragment whose item id is not known belongs to the latest call at its output index.
type streamedCalls struct {
	all     []*streamedCall
	byID    map[string]*streamedCall
	byIndex map[canon.Number]*streamedCall
}

type streamedCall struct {
	id, callID string
	arguments  strings.Builder
}

func (s *streamedCalls) begin(id string, index canon.Number) *streamedCall {
	call := &streamedCall{id: id}
	s.all, s.byID[id], s.byIndex[index] = append(s.all, call), call, call
	return call
}

func (s *streamedCalls) find(id string, index canon.Number) *streamedCall {
	if call := s.byID[id]; call != nil && id != "" {
		return call
	}
	if call := s.byIndex[index]; call != nil && index != "" {
		return call
	}
	return s.begin(id, index)
}

// compare fails unless each call that was streamed is among the final items, with the same arguments.
func (s *streamedCalls) compare(a *assembly, items []canon.Object) {
	byID, byCallID := map[string]canon.Object{}, map[string]canon.Object{}
	for _, item := range items {
		byID[a.text(item, "id")], byCallID[a.text(item, "call_id")] = item, item
	}
	delete(byID, "")
	delete(byCallID, "")
	for _, call := range s.all {
		if call.id == "" && call.callID == "" { // it cannot be told from the others
			continue
		}
		item := byID[call.id]
		if item == nil {
			item = byCallID[call.callID]
		}
		pieces := string(spelled(call.arguments.String()))
		if item == nil {
			a.fail(api.Unfinished, "a call was begun and never ended")
		} else if pieces != "" && pieces != string(spelled(item["arguments"])) {
			a.fail(api.Malformed, "the fragments of %.60q do not add up to its arguments", call.id)
		}
	}
}
