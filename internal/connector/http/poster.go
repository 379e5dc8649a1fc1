package http

import (
	"bytes"
	"context"
	"maps"
	nethttp "net/http"
	"slices"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

// Poster posts JSON to one fixed URL. It is for kinds whose URL is itself a credential, such as webhooks.
type Poster struct {
	client
	// URL is the normalised address. Secrets lists it, along with the credentials in the headers.
	URL     string
	Secrets []string
}

// ReadPoster reads the settings url, headers and tls. The hint tells the user where to get the URL.
func ReadPoster(settings *yamlfile.Node, hint string) *Poster {
	const maxReply = 1 << 20
	node := settings.Require("url", hint)
	header, secrets := readHeaders(settings.Get("headers"))
	p := &Poster{URL: readURL(node)}
	p.client = client{base: p.URL, header: header, transport: &transport{tls: readTLS(settings.Get("tls")), maxReply: maxReply}}
	p.Secrets = slices.Concat(secrets, []string{p.URL, settingText(node)})
	return p
}

// Post sends body unchanged, at most once. The given headers override those in the settings.
func (p *Poster) Post(ctx context.Context, header nethttp.Header, body []byte) connector.Outcome {
	req, err := nethttp.NewRequestWithContext(ctx, nethttp.MethodPost, p.URL, bytes.NewReader(body))
	if err != nil {
		return connector.Unsent(errUnbuildable.Error())
	}
	req.Header = nethttp.Header{"Content-Type": {"application/json"}, "User-Agent": {"doorsill"}}
	maps.Copy(req.Header, p.header)
	maps.Copy(req.Header, header)
	return p.send(req)
}
