package sql

import (
	"net"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

var verifyCA = regexp.MustCompile(`[?&]sslmode=verify-ca(&|$)`)

// requireVerifiedTLS treats sslmode as verify-full for every host on another machine. Like libpq, the driver
// checks no name under any other mode, and by default falls back to plain text. Two modes keep their meaning:
// disable, and verify-ca where the url says so and there is a root certificate of the user's own.
func requireVerifiedTLS(config *pgconn.Config, url string) {
	all := append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}}, config.Fallbacks...)
	needsTLS := map[string]bool{}
	for _, way := range all {
		if way.TLSConfig == nil || isLoopback(way.Host) { // a Unix socket never has TLS
			continue
		}
		needsTLS[way.Host] = true
		if !verifyCA.MatchString(url) || way.TLSConfig.RootCAs == nil {
			// In place, since the driver finds the client's certificate by this pointer.
			way.TLSConfig.InsecureSkipVerify, way.TLSConfig.ServerName = false, way.Host
		}
	}
	var kept []*pgconn.FallbackConfig
	for _, way := range all {
		if way.TLSConfig != nil || !needsTLS[way.Host] {
			kept = append(kept, way)
		}
	}
	config.Host, config.Port, config.TLSConfig, config.Fallbacks = kept[0].Host, kept[0].Port, kept[0].TLSConfig, kept[1:]
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}
