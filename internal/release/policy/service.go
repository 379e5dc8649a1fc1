package policy

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Service is a rule that asks an external policy service, using AuthZEN or OPA. The answer can make a decision
// stricter, but never admits a proposal.
type Service struct {
	Name   string
	Quorum api.Quorum

	connector, path string
	opa             bool
	keys            []any
}

func (c compiler) service(n *yamlfile.Node, s Service) {
	for _, field := range n.PresentKeys("when", "then", "message") {
		n.Get(field).Errorf("cannot be combined with ask, because the service decides; remove it, or write a second rule")
	}
	ask := n.Get("ask").AllowKeys("connector", "authzen", "opa", "keys")
	name := ask.Require("connector", "name the http connector that reaches the service")
	s.connector, s.opa = name.Choice(canon.Keys(c.kinds)...), ask.Get("opa").Exists()
	path := ask.Get("authzen")
	if s.opa {
		path = ask.Get("opa")
	}
	s.path = path.Literal()
	switch kind := c.kinds[s.connector]; {
	case s.opa == ask.Get("authzen").Exists():
		ask.Errorf("must have either authzen, as in /access/v1/evaluation, or opa, as in /v1/data/doorsill/verdict")
	case kind == nil:
	case kind.Name != "http":
		name.Errorf("must be an http connector")
	default:
		if err := kind.CheckRequest(canon.Object{"post": s.path}); err != nil {
			path.Errorf("%v", err)
		}
	}
	for _, text := range ask.Get("keys").NotEmpty("give public keys in PEM, or remove this to accept unsigned answers").OneOrMore() {
		block, rest := pem.Decode([]byte(text.Literal()))
		key, err := x509.ParsePKIXPublicKey(cmp.Or(block, new(pem.Block)).Bytes)
		s.keys = append(s.keys, key)
		if err != nil || len(bytes.TrimSpace(rest)) > 0 {
			text.Errorf("must be one public key in PEM, starting with -----BEGIN PUBLIC KEY-----")
		}
	}
	actions := c.actions(n)
	for _, action := range slices.Concat(actions, c.siblings(actions)) {
		if slices.ContainsFunc(c.policies[action.Name].Services, func(other Service) bool { return other.Name == s.Name }) {
			n.Get("name").Errorf("is also the name of another rule with ask, and answers are recorded by name; choose another")
		}
		c.policies[action.Name].Services = append(c.policies[action.Name].Services, s)
	}
}

// Equal reports whether two services have the same name, connector, path and protocol.
func (s Service) Equal(other Service) bool {
	return s.Name == other.Name && s.connector == other.connector && s.path == other.path && s.opa == other.opa
}

// Advice is a service's answer. Then has the same values as in a rule.
type Advice struct{ Then, Message string }

// ErrUnavailable means that a service gave no successful answer, as opposed to a malformed one.
var ErrUnavailable = errors.New("its service is unavailable")

// Ask returns the call that puts a question, which is an AuthZEN evaluation request, to the service.
func (s Service) Ask(question canon.Object) *contract.Call {
	body := question
	if s.opa {
		body = canon.Object{"input": question}
	}
	return &contract.Call{Connector: s.connector, Request: canon.Object{"post": s.path, "json": canon.Value(body)}}
}

// ParseAnswer interprets the outcome of the call that [Service.Ask] returned for this question.
func (s Service) ParseAnswer(question canon.Object, outcome connector.Outcome) (Advice, error) {
	if m := outcome.Interpreted; m != nil && m.Advice != "" {
		return Advice{Then: m.Advice}, nil
	}
	if outcome.Delivery != connector.Answered || outcome.Result["ok"] != true {
		return Advice{}, fmt.Errorf("%w: %s", ErrUnavailable, outcome.Detail)
	}
	reply, _ := outcome.Result["body"].(canon.Object)
	decision, details := reply["decision"], reply["context"]
	if s.opa {
		decision, details = reply["result"], reply["result"]
	}
	fields, isObject := details.(canon.Object)
	if s.opa && isObject {
		decision = fields["allow"]
	}
	if s.keys != nil {
		return s.parseSigned(fields["signed"], question)
	}
	if _, is := decision.(bool); !is && (!s.opa || decision != nil || fields["verdict"] == nil) {
		return Advice{}, errors.New("its service's answer has no decision that is true or false")
	}
	return parseAdvice(decision != false, fields)
}

// parseAdvice builds the advice for a yes or no decision. A verdict field, if there is one, refines that decision.
func parseAdvice(yes bool, fields canon.Object) (Advice, error) {
	reason, _ := fields["reason"].(string)
	a := Advice{Block, fmt.Sprintf("%.300s", reason)}
	if yes {
		a.Then = Allow
	}
	if verdict, given := fields["verdict"]; given {
		a.Then, _ = verdict.(string)
		if !slices.Contains([]string{Allow, Approve, Pause, Block}, a.Then) || !yes && a.Then == Allow {
			return Advice{}, fmt.Errorf("its service's verdict is %.40s, which is unknown or contradicts its decision",
				canon.Bytes(verdict))
		}
	}
	return a, nil
}

var algorithms = []jose.SignatureAlgorithm{jose.EdDSA, jose.ES256, jose.ES384, jose.ES512, jose.RS256, jose.PS256}

// parseSigned verifies and parses a signed answer. The payload must repeat the whole question, which includes the time,
// so the answer cannot be replayed for another question.
func (s Service) parseSigned(token any, question canon.Object) (Advice, error) {
	text, _ := token.(string)
	message, err := jose.ParseSignedCompact(text, algorithms)
	if err != nil {
		return Advice{}, errors.New("its service's answer is not signed")
	}
	for _, key := range s.keys {
		payload, err := message.Verify(key)
		if err != nil {
			continue
		}
		parsed, _ := canon.Parse(payload)
		fields, _ := parsed.(canon.Object)
		if fields["verdict"] == nil || !bytes.Equal(canon.Bytes(fields["request"]), canon.Bytes(question)) {
			return Advice{}, errors.New("its service has signed no verdict on this request")
		}
		return parseAdvice(true, fields)
	}
	return Advice{}, errors.New("its service's answer is signed by none of its keys")
}
