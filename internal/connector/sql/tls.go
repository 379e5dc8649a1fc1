package sql

import (
	"net"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var verifyCA = regexp.MustCompile(`[?&]sslmode=verify-ca(&|$)`)

// requireVerifiedTLS treats sslmode as verify-full for every host on another machine. Like libpq, the driver checks the
// host name in no other mode, and by default falls back to plain text. Two modes keep their meaning: disable, and
// verify-ca if the url gives it along with the user's own root certificate.
func requireVerifiedTLS(config *pgconn.Config, url string) {
	all := append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
	needsTLS := map[string]bool{}
	for _, host := range all {
		if host.TLSConfig == nil || isLoopback(host.Host) { // a Unix socket never has TLS
			continue
		}
		needsTLS[host.Host] = true
		if !verifyCA.MatchString(url) || host.TLSConfig.RootCAs == nil {
			// Modify the config in place, since the driver finds the client certificate through this pointer.
			host.TLSConfig.InsecureSkipVerify, host.TLSConfig.ServerName = false, host.Host
		}
	}
	var kept []*pgconn.FallbackConfig
	for _, host := range all {
		if host.TLSConfig != nil || !needsTLS[host.Host] {
			kept = append(kept, host)
		}
	}
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = kept[0].Host, kept[0].Port, kept[0].TLSConfig, kept[1:]
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
