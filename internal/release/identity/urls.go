package identity

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"
)

var errInsecure = errors.New("it must be https, or on this machine, and have no password")

// ParseSecureURL parses a URL, and rejects one whose traffic could be intercepted.
func ParseSecureURL(text string) (*url.URL, error) {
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
	ip, err := netip.ParseAddr(u.Hostname())
	return u.Hostname() == "localhost" || err == nil && ip.Zone() == "" && ip.IsLoopback()
}

// NormalizeOrigin returns a URL's scheme, host and port in canonical form.
func NormalizeOrigin(u *url.URL) string {
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(strings.ToLower(u.Host), defaultPort)
}
