package identity

import (
	"errors"
	"net"
	"net/url"
	"strings"
)

var errInsecure = errors.New("it must be https, or on this machine, and have no password")

// parseSecureURL reads a URL that nobody on the way can answer for.
func parseSecureURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil {
		return nil, err
	}
	if u.Hostname() == "" || u.User != nil || u.Scheme != "https" && (u.Scheme != "http" || !IsLoopback(u)) {
		return nil, &url.Error{Op: "use", URL: u.Redacted(), Err: errInsecure}
	}
	return u, nil
}

// IsLoopback reports whether a URL names this machine.
func IsLoopback(u *url.URL) bool {
	return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}

// normalizeOrigin is the one spelling of a scheme, a host and a port.
func normalizeOrigin(u *url.URL) string {
	usual := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), usual)
}
