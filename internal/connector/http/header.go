package http

import (
	"errors"
	nethttp "net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// reservedHeaders control the connection or the framing of a message, so only the connector may set them.
var reservedHeaders = []string{
	"Accept-Encoding", "Connection", "Content-Length", "Expect", "Host", "Keep-Alive",
	"Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

var credentialName = regexp.MustCompile(`(?i)authorization|cookie|token|key|secret|password`)

// setHeader sets a header. It rejects any name or value that net/http would alter or drop when sending.
func setHeader(header nethttp.Header, name, value string) error {
	name = nethttp.CanonicalHeaderKey(name)
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New("is not a header name; use letters, digits and -")
	case slices.Contains(reservedHeaders, name):
		return errors.New("is set by the connector itself; remove it")
	case header[name] != nil:
		return errors.New("is given twice, since header names ignore case; keep one")
	case !httpguts.ValidHeaderFieldValue(value):
		return errors.New("may not contain a line break or another control character")
	case value != strings.Trim(value, " \t"):
		return errors.New("may not start or end with white space")
	}
	header.Set(name, value)
	return nil
}

// addHeader adds a call's header. It rejects null, because dropping an If-Match would make a write unconditional.
func (c *call) addHeader(name string, value any) error {
	text, err := scalarText(value)
	if err != nil {
		return err
	}
	return setHeader(c.header, name, text)
}

func (c *call) defaultHeader(name, value string) {
	if c.header[name] == nil {
		c.header.Set(name, value)
	}
}

// readHeaders reads the headers setting, and also returns the credentials in it.
func readHeaders(node *yamlfile.Node) (header nethttp.Header, secrets []string) {
	header = nethttp.Header{}
	for _, field := range node.Fields() {
		value := settingText(field)
		if err := setHeader(header, field.Key, value); err != nil {
			field.Errorf("%v", err)
		}
		if credentialName.MatchString(field.Key) {
			_, afterScheme, _ := strings.Cut(value, " ")
			secrets = append(secrets, value, strings.TrimSpace(afterScheme))
		}
	}
	return header, secrets
}
