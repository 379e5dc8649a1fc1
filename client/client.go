// Package client calls Doorsill's doors from Go.
//
// A refused proposal is not an error: it is an [api.Decision] with reasons. An
// error is an [*api.Problem] if the door refused the request itself. After any
// other error, or a 503, a proposal may have been admitted; proposing it again
// is safe, because it joins the same intent.
package client

import (
	"net/http"
	"net/url"
)

// Door is one credential at one door.
type Door struct {
	// URL is the door's, such as http://127.0.0.1:7411.
	URL   string
	Token string
	// Key proves possession, for a token that is bound to it. It may be nil.
	Key *Key
	// SVID gives the JWT SVID to show with each request. It may be nil. An X.509 SVID goes in HTTP's TLS settings.
	SVID SVIDSource
	// HTTP makes the requests. If it is nil, http.DefaultClient does. No redirect is followed.
	HTTP *http.Client
}

// Page asks for one page of a list. The zero Page is the first, at the usual size.
type Page struct {
	// After is the Next of the page before.
	After string
	Limit int
}

func (p Page) query() url.Values {
	query := with(url.Values{}, map[string]string{"after": p.After})
	return with(query, map[string]int{"limit": p.Limit})
}
