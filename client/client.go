// Package client is the Go client for Doorsill's HTTP API. [Agent], [Operator] and [Worker] each call one door. Start
// with [Agent.Propose].
//
// A refused proposal is not an error: it is an [api.Decision] with reasons. If the door refused the request itself, the
// error is an [*api.Problem]. After any other error, or a 503, the proposal may have been admitted. It is safe to retry
// it, because the retry joins the same intent.
package client

import (
	"net/http"
	"net/url"
)

// Door holds the address of a door and the credentials to use there.
type Door struct {
	// URL is the door's base URL, such as http://127.0.0.1:7411.
	URL   string
	Token string
	// Key signs DPoP proofs, for a token that is bound to a key. It may be nil.
	Key *Key
	// SVID supplies the JWT SVID to send with each request. It may be nil. To use an X.509 SVID, set it in the TLS
	// configuration of HTTP.
	SVID SVIDSource
	// HTTP makes the requests. The default is http.DefaultClient. Redirects are never followed.
	HTTP *http.Client
}

// Page selects one page of a list. The zero value selects the first page, with the default size.
type Page struct {
	// After is the Next field of the previous page.
	After string
	Limit int
}

func (p Page) query() url.Values {
	query := addNonZero(url.Values{}, map[string]string{"after": p.After})
	return addNonZero(query, map[string]int{"limit": p.Limit})
}
