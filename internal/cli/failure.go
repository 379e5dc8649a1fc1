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
		"Make a grant, and give its token with --token or DOORSILL_TOKEN:",
		"  agent=$(doorsill grants create --requestor NAME --agent NAME --action ACTION)",
	},
	workerDoor: {
		"Enrol the worker, and give its token with --token or DOORSILL_TOKEN:",
		"  worker=$(doorsill workers add NAME --connector CONNECTOR)",
	},
	operatorDoor: {"Give a person's token, or leave out --token and unset DOORSILL_TOKEN to use the data folder's admin token."},
}

var tokenOwners = map[string]string{agentDoor: "an agent's", operatorDoor: "a person's", workerDoor: "a worker's"}

// tokenOwner guesses from a token's prefix whose it is.
func tokenOwner(token string) string {
	kind, _, _ := strings.Cut(token, "_")
	return map[string]string{
		auth.AgentPrefix: tokenOwners[agentDoor], auth.PersonPrefix: tokenOwners[operatorDoor], auth.WorkerPrefix: tokenOwners[workerDoor],
	}[kind+"_"]
}

// diagnose adds the cause and the fix to a failure at a door.
func (a *app) diagnose(e endpoint, err error) error {
	if problem, is := errors.AsType[*api.Problem](err); is {
		return a.diagnoseProblem(e, problem)
	}
	failed, is := errors.AsType[*url.Error](err)
	if !is {
		return err
	}
	if op, is := errors.AsType[*net.OpError](err); is && op.Op == "dial" {
		return withHint(fmt.Errorf("no server answers at %s: %w", e.URL, op.Err), "Start it with `doorsill serve`, or name another with --data or --server.")
	}
	if untrusted, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return withHint(fmt.Errorf("the certificate of %s is not trusted: %w", e.URL, untrusted.Err),
			"Name its issuer's PEM file with --ca or DOORSILL_CA, and use a host name that the certificate has.")
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return withHint(fmt.Errorf("%s does not speak TLS", e.URL), "Write http://, or start the server with --tls-cert and --tls-key.")
	}
	return withHint(fmt.Errorf("no answer came from %s: %w", e.URL, failed.Err),
		"The request may have been taken. Making the same proposal again is safe: it joins the same intent.")
}

func (a *app) diagnoseProblem(e endpoint, problem *api.Problem) error {
	given, wanted := tokenOwner(e.Token), tokenOwners[e.name]
	switch unknown := problem.Status == http.StatusUnauthorized && problem.Reasons == nil; {
	case unknown && given != "" && given != wanted:
		problem.Detail = fmt.Sprintf("this command takes %s token, and was given %s", wanted, given)
		return withHint(problem, tokenHints[e.name]...)
	case unknown && (verify.IsJWT(e.Token) || a.svid != svidFiles{}):
		problem.Detail = "the server at " + e.URL + " does not take this credential"
		return withHint(problem, "The server's log says why.")
	case unknown && e.localDoor() == "":
		return withHint(problem, fmt.Sprintf("Check that %s is the %s door, and that its server issued this token.", e.URL, e.name))
	case unknown:
		problem.Detail = "the server at " + e.URL + " does not know this token"
		return withHint(problem, "It may be mistyped, replaced, or from another server, or need a DPoP key or an SVID beside it.")
	case problem.Status == http.StatusForbidden && e.name == operatorDoor && a.explicitToken() == "":
		return withHint(problem, "This was the data folder's admin token. Give a person's own with --token; `doorsill people add NAME --role ROLE` makes one.")
	}
	return problem
}
