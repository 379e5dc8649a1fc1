package policy_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	"github.com/go-jose/go-jose/v4"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	httpconnector "github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/policy"
)

func TestServiceAnswerMustBeSignedForThisRequest(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	_, stranger, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKIXPublicKey(public)
	var faults yamlfile.Diagnostics
	rules := yamlfile.Parse("f", fmt.Appendf(nil, `[{name: s, actions: "*", ask: {connector: c, authzen: /ask, keys: %q}}]`, pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})), &faults)
	policies, _ := policy.Compile(rules.Items(), nil, map[string]*contract.Contract{"a": {Name: "a"}},
		contract.Kinds{"c": httpconnector.Kind})
	if faults != nil {
		t.Fatal(faults)
	}
	sign := func(algorithm jose.SignatureAlgorithm, key any, payload string) string {
		signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, nil)
		message, _ := signer.Sign([]byte(payload))
		token, _ := message.CompactSerialize()
		return token
	}
	const yes = `{"verdict": "allow", "request": {"time": 2, "amount": 9007199254740993}}`
	for token, want := range map[string]string{
		sign(jose.EdDSA, key, yes):                                           "{allow } <nil>",
		sign(jose.EdDSA, key, strings.Replace(yes, "allow", "pause", 1)):     "{pause } <nil>",
		sign(jose.EdDSA, key, strings.Replace(yes, ": 2", ": 1", 1)):         "no verdict on this request",
		sign(jose.EdDSA, key, strings.Replace(yes, "993", "992", 1)):         "no verdict on this request",
		sign(jose.EdDSA, key, strings.Replace(yes, "verdict", "opinion", 1)): "no verdict on this request",
		sign(jose.EdDSA, stranger, yes):                                      "none of its keys",
		sign(jose.HS256, []byte(public), yes):                                "not signed",
		"":                                                                   "not signed",
	} {
		question := canon.Object{"amount": canon.Number("9007199254740993"), "time": canon.Int(2)}
		body := canon.Object{"decision": true, "context": canon.Object{"verdict": "allow", "signed": token}}
		outcome := connector.Outcome{Delivery: connector.Answered, Result: canon.Object{"ok": true, "body": body}}
		got := fmt.Sprintln(policies["a"].Services[0].ParseAnswer(question, outcome))
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
