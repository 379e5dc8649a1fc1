package auth_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// loadIdentity puts an identity section on line 1.
func loadIdentity(t *testing.T, section string) (*release.Release, error) {
	options := server.ReleaseOptions(mcp.Options{Environ: []string{"TARGET=http://127.0.0.1:1", "SECRET=" + Secret}})
	return release.Parse(filepath.Join(t.TempDir(), "doorsill.yaml"), []byte("identity: "+section+"\n"+Release), options)
}

func TestIdentityValidationErrorsNameTheirField(t *testing.T) {
	t.Parallel()
	const urls = `urls: {agent: "https://a.example.com", operator: "https://o.example.com"}, `
	provider := func(fields string) string {
		return urls + `exchange: {actions: pay, ttl: 1h}, providers: [{issuer: "https://id.example.com", ` + fields + `}]`
	}
	ceiling := func(fields string) string { return urls + `exchange: {actions: pay, ttl: 1h, ` + fields + `}` }
	for section, want := range map[string]string{
		`urls: {agent: "http://a.example.com"}`:                                       "urls.agent: must be an origin",
		`urls: {agent: "https://a.example.com/door"}`:                                 "urls.agent: must be an origin",
		`urls: {agent: "https://a.example.com", worker: "https://A.example.com:443"}`: "urls.worker: is also the URL of the agent door",
		`exchange: {actions: pay, ttl: 1h}`:                                           "exchange: needs identity.urls.agent",
		urls + `exchange: {actions: pay}`:                                             "exchange.ttl: is missing",
		urls + `exchange: {actions: pya, ttl: 1h}`: `exchange.actions: there is no action "pya"; ` +
			`did you mean "pay"?`,
		ceiling(`resources: []`):                                                      "exchange.resources: is empty",
		ceiling(`max_amount: lots`):                                                   "exchange.max_amount: ",
		ceiling(`workloads: payer`):                                                   "exchange.workloads: write workload:NAME",
		ceiling(`constraints: [{arg: acount, match: "*"}]`):                           `exchange.constraints[0].arg: pay has no argument "acount"`,
		ceiling(`constraints: [{arg: account}]`):                                      "exchange.constraints[0]: needs one_of",
		ceiling(`constraints: [{arg: account, max: 5 GBP}]`):                          "exchange.constraints[0].max: must be a plain number",
		urls + `providers: [{issuer: "https://id.example.com", for: requestors}]`:     "providers[0].for: requestors need identity.exchange",
		strings.Replace(provider(`for: actors`), "https://id", "http://id", 1):        "providers[0].issuer: must be an https URL",
		provider(`for: actors}, {issuer: "https://id.example.com", for: actors`):      "providers[1].issuer: is listed twice",
		provider(`scopes: a`):                                                         "providers[0].for: is missing",
		provider(`for: [operators, requestors], roles: {claim: groups, map: {a: b}}`): "providers[0].operator_clients: is missing",
		provider(`for: operators`):                                                    "providers[0].roles: is missing",
		provider(`for: operators, roles: {claim: groups}`):                            "providers[0].roles.map: is missing",
		provider(`for: operators, roles: {claim: groups, map: {a: two words}}`):       "providers[0].roles.map.a: must be up to 200",
		provider(`for: actors, audiences: {agent: "https://o.example.com"}`): "providers[0].audiences.agent: https://o.example.com " +
			"is also a name of another door",
		`spiffe: {Example.org: bundle.pem}`: "spiffe.Example.org: is not a trust domain",
		`spiffe: {example.org: bundle.pem}`: "spiffe.example.org: open ",
	} {
		if _, err := loadIdentity(t, "{"+section+"}"); strings.Count(fmt.Sprint(err), "\n") > 0 ||
			!strings.Contains(fmt.Sprint(err), "doorsill.yaml:1: identity."+want) {
			t.Errorf("%s\ngives %v\nwant only %s", section, err, want)
		}
	}
}

func TestConsoleClientValidationErrorsNameTheirField(t *testing.T) {
	for fields, want := range map[string]string{
		`console: {scopes: groups}`:                                  "client_id: is missing",
		`console: {client_id: a}, operator_clients: b`:               "client_id: must be one of operator_clients",
		`console: {client_id: a, client_secret: spelled-out}`:        "client_secret: must come from the environment or a file",
		`console: {client_id: a, client_secret: "${{ env.UNSET }}"}`: "client_secret: the environment variable UNSET is not set",
	} {
		_, err := loadIdentity(t,
			`{urls: {operator: "https://o.example.com"}, `+
				`providers: [{issuer: "https://id.example.com", for: operators, roles: {claim: c, map: {a: b}}, `+fields+`}]}`)
		if said := fmt.Sprint(err); !strings.Contains(said, "providers[0].console."+want) || strings.Contains(said, "\n") ||
			strings.Contains(said, "spelled-out") {
			t.Errorf("%s\ngives %v\nwant only %s", fields, err, want)
		}
	}
}

func TestIdentityDigestIgnoresFormatting(t *testing.T) {
	t.Parallel()
	digest := func(section string) string { return Must(loadIdentity(t, section))(t).Digest }
	const plain = `{urls: {agent: "https://a.example.com"}, exchange: {actions: [pay, note], ttl: 1h, max_amount: 5 GBP},
  providers: [{issuer: "https://id.example.com", for: [requestors], roles: {claim: groups, map: {a: b}}}]}`
	respelled := strings.NewReplacer("a.example.com", "A.example.com:443/", "pay, note", "note, pay", "1h", "60m, depth: 8", "5 GBP", "5.00 GBP",
		"[requestors]", "requestors, subject: sub", "groups", "[groups]", "a: b", "a: [b]").Replace(plain)
	Want(t, digest(plain), digest(respelled))
	Want(t, digest(""), digest("{providers: []}"))
	for _, change := range [][2]string{{"1h", "2h"}, {"a: b", "a: admin"}, {"id.example", "di.example"}, {"5 GBP", "6 GBP"}} {
		Want(t, "false", digest(plain) == digest(strings.Replace(plain, change[0], change[1], 1)))
	}
}
