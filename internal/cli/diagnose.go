package cli

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
)

var tokenHints = map[string][]string{
	agentDoor: {
		"Create a grant, and pass its token with --token or DOORSILL_TOKEN:",
		"  agent=$(doorsill grants create --requestor NAME --agent NAME --action ACTION)",
	},
	workerDoor: {
		"Add the worker, and pass its token with --token or DOORSILL_TOKEN:",
		"  worker=$(doorsill workers add NAME --connector CONNECTOR)",
	},
	operatorDoor: {"Pass a person's token, or omit --token and unset DOORSILL_TOKEN to use the data folder's admin token."},
}

var tokenOwners = map[string]string{agentDoor: "an agent's", operatorDoor: "a person's", workerDoor: "a worker's"}

// tokenDoor guesses from a token's prefix which door it is for. It returns "" if the prefix is unknown.
func tokenDoor(token string) string {
	kind, _, _ := strings.Cut(token, "_")
	return map[string]string{
		auth.AgentPrefix: agentDoor, auth.PersonPrefix: operatorDoor, auth.WorkerPrefix: workerDoor,
	}[kind+"_"]
}

// diagnose adds the likely cause and its fix to an error from a request to the server.
func (a *app) diagnose(e endpoint, err error) error {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return a.diagnoseProblem(e, problem)
	}
	failed, ok := errors.AsType[*url.Error](err)
	if !ok {
		return err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return withHint(fmt.Errorf("no server answers at %s: %w", e.URL, op.Err),
			"Start it with `doorsill serve`, or select another with --data or --server.")
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return withHint(fmt.Errorf("the certificate of %s is not trusted: %w", e.URL, untrusted.Err),
			"Pass its issuer's PEM file with --ca or DOORSILL_CA, and use a host name that is in the certificate.")
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return withHint(fmt.Errorf("%s does not use TLS", e.URL),
			"Use http://, or start the server with --tls-cert and --tls-key.")
	}
	return withHint(fmt.Errorf("no answer came from %s: %w", e.URL, failed.Err),
		"The server may have received the request. It is safe to repeat a proposal: it joins the same intent.")
}

func (a *app) diagnoseProblem(e endpoint, problem *api.Problem) error {
	given, wanted := tokenOwners[tokenDoor(e.Token)], tokenOwners[e.name]
	switch unknown := problem.Status == http.StatusUnauthorized && problem.Reasons == nil; {
	case unknown && given != "" && given != wanted:
		problem.Detail = fmt.Sprintf("this command takes %s token, and was given %s", wanted, given)
		return withHint(problem, tokenHints[e.name]...)
	case unknown && (verify.IsJWT(e.Token) || a.svid != svidFiles{}):
		problem.Detail = "the server at " + e.URL + " rejected this credential"
		return withHint(problem, "The server's log says why.")
	case unknown && e.localDoor() == "":
		return withHint(problem, fmt.Sprintf("Check that %s is the %s door, and that its server issued this token.",
			e.URL, e.name))
	case unknown:
		problem.Detail = "the server at " + e.URL + " does not know this token"
		return withHint(problem, "It may be mistyped, replaced, or from another server, or it may also need a DPoP "+
			"key or an SVID.")
	case problem.Status == http.StatusForbidden && e.name == operatorDoor && a.explicitToken() == "":
		return withHint(problem, "This used the data folder's admin token. Pass a person's token with --token; "+
			"`doorsill people add NAME --role ROLE` creates one.")
	}
	return problem
}
