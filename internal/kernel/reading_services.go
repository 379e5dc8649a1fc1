package kernel

import (
	"cmp"
	"errors"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// serviceReader is the [contract.Reader] that asks each of an action's policy services in turn.
type serviceReader struct {
	question canon.Object
	todo     []policy.Service
	call     *contract.Call // the pending call, to todo[0]

	answers map[string]ServiceAnswer
	secrets []string
}

// Next implements [contract.Reader].
func (r *serviceReader) Next() *contract.Call {
	if r.call != nil {
		service, outcome := r.todo[0], r.call.Outcome
		advice, err := service.ParseAnswer(r.question, outcome)
		answer := ServiceAnswer{Then: advice.Then, Message: advice.Message}
		if err != nil {
			answer = ServiceAnswer{Message: err.Error(), Unavailable: errors.Is(err, policy.ErrUnavailable)}
		}
		r.answers[service.Name] = answer
		r.secrets = canon.Distinct(r.secrets, outcome.Secrets)
		r.todo = r.todo[1:]
	}
	if len(r.todo) == 0 {
		return nil
	}
	r.call = r.todo[0].Ask(r.question)
	return r.call
}

// ServiceAnswer is a policy service's verdict. If Then is empty there was no valid answer, and Message says why.
type ServiceAnswer struct {
	Then        string `json:"then,omitempty"`
	Message     string `json:"message,omitempty"`
	Unavailable bool   `json:"unavailable,omitzero"`
}

// applyServiceAnswers adds to the reading the reasons and quorums that follow from the answers. A missing answer is a
// reason to refuse.
func (r *Reading) applyServiceAnswers(action *release.Action, asked Origin, answers map[string]ServiceAnswer) *Reading {
	r.Advice, r.Asked, r.answers = map[string]string{}, &asked, answers
	for _, service := range action.Policy.Services {
		advice := answers[service.Name]
		r.Advice[service.Name] = cmp.Or(advice.Then, "none")
		switch {
		case advice.Unavailable:
			r.addReason(api.PolicyUnavailable, "rule %s could not be evaluated: %s", service.Name, advice.Message)
		case advice.Then == "":
			r.addReason(api.PolicyError, "rule %s could not be evaluated: %s", service.Name, advice.Message)
		case advice.Then == policy.Approve && action.Effect == contract.Read:
			r.addReason(api.PolicyBlocked, "rule %s requires approval, but a read cannot wait for approval", service.Name)
		case advice.Then == policy.Approve:
			r.Quorums = append(r.Quorums, service.Quorum)
			if advice.Message != "" {
				r.Remarks = append(r.Remarks, service.Name+messageSuffix(advice.Message))
			}
		default:
			r.Reasons = append(r.Reasons, verdictReasons(service.Name, advice.Then, advice.Message)...)
		}
	}
	return r
}

// verdictReasons returns the reasons for a rule's allow, block or pause verdict. An unknown verdict is an error.
func verdictReasons(rule, then, message string) []api.Reason {
	switch then {
	case policy.Allow:
		return nil
	case policy.Block:
		return oneReason(api.PolicyBlocked, "rule %s blocks it%s", rule, messageSuffix(message))
	case policy.Pause:
		return oneReason(api.PolicyPaused, "rule %s pauses it%s", rule, messageSuffix(message))
	}
	return oneReason(api.PolicyError, "rule %s has the unknown verdict %.40q", rule, then)
}

// policyQuestion describes a proposal as an AuthZEN evaluation request.
func policyQuestion(action *release.Action, o Origin, normal contract.Normalized, facts Facts, r *Reading) canon.Object {
	kind, id := "action", action.Name
	if len(normal.Resources) > 0 {
		kind, id = "resource", normal.Resources[0]
		if before, after, named := strings.Cut(id, ":"); named {
			kind, id = before, after
		}
	}
	properties := canon.Object{"effect": action.Effect, "args": normal.Args}
	if normal.Amount != nil {
		properties["amount"] = normal.Amount.Object()
	}
	return canon.Value(canon.Object{
		"subject": canon.Object{"type": "agent", "id": o.Agent, "properties": canon.Object{
			"requestor": o.Requestor, "roles": facts.Roles[o.Requestor], "grant": o.Grant, "ancestors": o.Ancestors,
		}},
		"action": canon.Object{"name": action.Name, "properties": properties},
		"resource": canon.Object{
			"type": kind, "id": id, "properties": canon.Object{"resources": normal.Resources, "state": r.Facts},
		},
		"context": canon.Object{
			"time": facts.Now, "release": action.Release.Digest, "purpose": o.Purpose, "case": caseVar(o, facts),
			"claims": claimsVar(o, facts),
		},
	}).(canon.Object)
}
