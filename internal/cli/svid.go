package cli

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/client"
)

// svidFiles holds the paths at which a SPIFFE agent or helper stores this workload's SVID. The files are read for each
// request, because an SVID is rotated within minutes or hours.
type svidFiles struct{ certificate, key, jwt string }

func (a *app) svidFlags(c *cobra.Command) {
	nonEmptyFlag(c, &a.svid.certificate, "svid-cert", "a PEM `file` with an X.509 SVID to authenticate with")
	nonEmptyFlag(c, &a.svid.key, "svid-key", "a PEM `file` with the SVID's private key")
	nonEmptyFlag(c, &a.svid.jwt, "svid-jwt", "a `file` with a JWT SVID whose audience is the door's URL")
	c.MarkFlagsRequiredTogether("svid-cert", "svid-key")
	c.MarkFlagsMutuallyExclusive("svid-cert", "svid-jwt")
}

// configureClient makes a client authenticate with the SVID, if one was given. It fails if the SVID cannot be read.
func (f svidFiles) configureClient(d *client.Door) (err error) {
	switch {
	case f.jwt != "":
		d.SVID = client.SVIDFile(f.jwt)
		_, err = d.SVID.SVID()
	case f.certificate != "" && !strings.HasPrefix(d.URL, "https:"):
		return usageErrorf("an X.509 SVID needs TLS, which %s does not use; use --svid-jwt instead", d.URL)
	case f.certificate != "":
		r := &svidTransport{files: f, base: d.HTTP.Transport.(*http.Transport)}
		d.HTTP.Transport = r
		_, err = r.transport()
	}
	return err
}

// svidTransport opens new connections whenever the certificate changes. A busy connection would otherwise keep using
// the old certificate until the server rejected it.
type svidTransport struct {
	files svidFiles
	base  *http.Transport

	mu      sync.Mutex
	certPEM []byte
	current *http.Transport
}

func (r *svidTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	transport, _ := r.transport() // during a rotation the two files may not match; keep the last pair
	return transport.RoundTrip(request)
}

func (r *svidTransport) transport() (*http.Transport, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	read, err := os.ReadFile(r.files.certificate)
	if err != nil || r.current != nil && bytes.Equal(read, r.certPEM) {
		return r.current, err
	}
	pair, err := tls.LoadX509KeyPair(r.files.certificate, r.files.key)
	if err != nil {
		return r.current, fmt.Errorf("the SVID cannot be read: %w", err)
	}
	cmp.Or(r.current, r.base).CloseIdleConnections()
	r.certPEM, r.current = read, r.base.Clone()
	r.current.TLSClientConfig = cmp.Or(r.current.TLSClientConfig, &tls.Config{})
	r.current.TLSClientConfig.Certificates = []tls.Certificate{pair}
	return r.current, nil
}
