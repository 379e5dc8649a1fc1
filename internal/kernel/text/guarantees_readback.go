package text

import (
	"net/netip"
	"net/url"
	"strings"

	"github.com/doorsill/doorsill/internal/release"
)

// readbackPath returns "same" if any read of the readback goes to the server that is written to. Otherwise it returns
// "unknown" if a destination is missing, and "other" if none is.
func readbackPath(action *release.Action) string {
	writer, path := action.Release.Connectors[action.Execute.Connector()], "other"
	for _, name := range action.ReadbackConnectors() {
		switch reader := action.Release.Connectors[name]; {
		case reader == writer:
			return "same"
		case writer.Destination == "" || reader.Destination == "":
			path = "unknown"
		case writer.Destination == reader.Destination, sameServer(writer.Address, reader.Address):
			return "same"
		}
	}
	return path
}

// sameServer reports whether two URLs have the same host and port, ignoring their schemes and paths. It does no DNS
// lookup.
func sameServer(a, b string) bool {
	return hostPort(a) != "" && hostPort(a) == hostPort(b)
}

// hostPort returns the normalised host and port of a URL, or "" if the address is not a URL.
func hostPort(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	host, port := strings.TrimSuffix(strings.ToLower(u.Hostname()), "."), u.Port()
	if ip, err := netip.ParseAddr(host); err == nil {
		host = Either(ip.IsLoopback() || ip.IsUnspecified(), "localhost", ip.Unmap().String())
	}
	if port == "80" || port == "443" {
		port = ""
	}
	return host + " " + port
}
