package door

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
)

// Shown gathers what a request offers as proof of who makes it.
func Shown(r *http.Request) verify.Credentials {
	shown := verify.Credentials{Method: r.Method, Path: r.URL.Path, Proofs: r.Header.Values("DPoP"), SVID: r.Header.Get(api.SVIDHeader)}
	shown.Token, shown.DPoPScheme = Token(r.Header.Get("Authorization"))
	if r.TLS != nil {
		shown.Certificates = r.TLS.PeerCertificates
	}
	return shown
}

// Token is that of an Authorization header, if it has one, and whether its scheme is DPoP.
func Token(authorization string) (token string, bound bool) {
	if words := strings.Fields(authorization); len(words) == 2 {
		bound = strings.EqualFold(words[0], "DPoP")
		if bound || strings.EqualFold(words[0], "Bearer") {
			token = words[1]
		}
	}
	return token, bound
}

// ambiguous refuses what huma would read in part, and ignore the rest of.
func ambiguous(r *http.Request) error {
	given, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return Problem(http.StatusBadRequest, "the query cannot be read: %v", err)
	}
	given["Idempotency-Key"] = r.Header.Values("Idempotency-Key")
	for name, values := range given {
		if len(values) > 1 {
			return Problem(http.StatusBadRequest, "%.100s is given %d times; give it once", name, len(values))
		}
	}
	return nil
}

// Peek gives the body of a request that a door has received, and leaves it to be read again.
func Peek(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body) // it is in memory
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}
