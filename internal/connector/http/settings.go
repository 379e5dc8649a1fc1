package http

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	nethttp "net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

const defaultMaxReply = 4 << 20

// open reads the settings. Its errors never quote a setting, since any of them may hold a secret.
func open(settings *yamlfile.Node) connector.Opened {
	settings.AllowKeys("url", "timeout", "headers", "tls", "oauth", "max_reply")
	header, secrets := readHeaders(settings.Get("headers"))
	config := readTLS(settings.Get("tls"))
	c := &client{
		base:      readBase(settings.Require("url", "give the API's address, such as https://api.example.com")),
		header:    header,
		transport: &transport{tls: config, maxReply: connector.MaxReply(settings, defaultMaxReply)},
	}
	if oauth := settings.Get("oauth"); oauth.Exists() {
		if header["Authorization"] != nil {
			oauth.Errorf("cannot be used together with an Authorization header; keep one")
		}
		c.tokens = readOAuth(oauth, config)
		secrets = append(secrets, c.tokens.secrets()...)
	}
	secrets = slices.DeleteFunc(secrets, func(secret string) bool { return secret == "" })
	return connector.Opened{Connector: c, Destination: c.base, Secrets: secrets}
}

// OpenEndpoint opens an http connector that sends every call to the exact url in its settings, ignoring the call's
// path. It is for kinds that are built on this one.
func OpenEndpoint(settings *yamlfile.Node) connector.Opened {
	opened := open(settings)
	if c := opened.Connector.(*client); c.base != "" {
		c.endpoint = readURL(settings.Get("url"))
	}
	return opened
}

// Endpoint is a URL, with the headers and TLS settings for requests to it.
type Endpoint struct {
	URL     string
	Header  nethttp.Header
	TLS     *tls.Config
	Secrets []string
}

// ReadEndpoint reads the settings url, headers and tls, for another kind that uses HTTP.
func ReadEndpoint(settings *yamlfile.Node) Endpoint {
	e := Endpoint{URL: readURL(settings.Get("url")), TLS: readTLS(settings.Get("tls"))}
	e.Header, e.Secrets = readHeaders(settings.Get("headers"))
	return e
}

// isSecret implements [connector.Kind.Secret]. In a url, only what follows the host is secret.
func isSecret(path, before string) bool {
	switch setting, _, _ := strings.Cut(path, "["); setting {
	case "timeout", "max_reply", "tls.ca", "tls.cert", "oauth.token_url", "oauth.client_id", "oauth.scopes":
		return false
	case "url":
		_, afterScheme, _ := strings.Cut(before, "://")
		return strings.Contains(afterScheme, "/")
	}
	return true
}

// settingText returns a scalar without surrounding white space, such as the final newline of a file. A number is
// returned as it was written, since version 4.0 is not version 4. A muted value gives "".
func settingText(node *yamlfile.Node) string {
	if !node.Exists() || node.Muted() {
		return ""
	}
	if _, err := scalarText(node.Scalar()); err != nil {
		node.Rejectf("%v", err)
		return ""
	}
	return strings.TrimSpace(fmt.Sprint(node.Scalar()))
}

func readBase(node *yamlfile.Node) string {
	base := readURL(node)
	if strings.Contains(base, "?") {
		node.Errorf("may not have a query; give it in each call")
		return ""
	}
	return strings.TrimRight(base, "/")
}

// readURL returns a URL in normalised form, or "" if it is invalid.
func readURL(node *yamlfile.Node) string {
	text := settingText(node)
	u, err := url.Parse(escapeLiteral(text))
	switch {
	case err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" || !validPort(u.Port()):
		node.Errorf("must be an http or https URL, such as https://api.example.com")
	case u.User != nil:
		node.Errorf("may not contain a user or password; send them in an Authorization header")
	case strings.Contains(text, "#"):
		node.Errorf("may not have a fragment; remove the # and what follows it")
	case hasDotSegment(u.Path):
		node.Errorf(`may not have a "." or ".." segment; write the path that it stands for`)
	default:
		return normalise(u).String()
	}
	return ""
}

func validPort(port string) bool {
	number, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil && number > 0
}

// normalise lowercases u's host, converts it to ASCII and removes a default port. It returns u.
func normalise(u *url.URL) *url.URL {
	host := strings.TrimSuffix(strings.ToLower(u.Host), ":"+defaultPorts[u.Scheme])
	u.Host = strings.TrimSuffix(host, ":")
	if ascii, err := httpguts.PunycodeHostPort(u.Host); err == nil {
		u.Host = ascii
	}
	return u
}

func readTLS(node *yamlfile.Node) *tls.Config {
	node.AllowKeys("ca", "cert", "key")
	config := &tls.Config{NextProtos: []string{"http/1.1"}, ClientSessionCache: tls.NewLRUClientSessionCache(0)}
	if ca := node.Get("ca"); ca.Exists() {
		config.RootCAs = readCertificates(ca)
	}
	if node.Get("cert").Exists() || node.Get("key").Exists() {
		config.Certificates = readClientCertificate(node.Require("cert", "give the certificate that goes with key"),
			node.Require("key", "give the private key that goes with cert"))
	}
	return config
}

func readCertificates(node *yamlfile.Node) *x509.CertPool {
	certificates := x509.NewCertPool()
	if !certificates.AppendCertsFromPEM([]byte(node.Text())) {
		node.Rejectf(`contains no PEM certificate; give the text, not a path, as in ${{ file("%s.pem") }}`, node.Key)
	}
	return certificates
}

func readClientCertificate(cert, key *yamlfile.Node) []tls.Certificate {
	readCertificates(cert)
	if cert.Muted() {
		return nil
	}
	identity, err := tls.X509KeyPair([]byte(cert.Text()), []byte(key.Text()))
	if err != nil {
		key.Errorf(`is not the private key of cert; give it as unencrypted PEM text, as in ${{ file("key.pem") }}`)
		return nil
	}
	return []tls.Certificate{identity}
}
