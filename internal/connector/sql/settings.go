package sql

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

const defaultMaxReply = 4 << 20

var (
	// wellFormed allows an @ only after the user, so that no part of a password can be mistaken for a host or a
	// database name.
	wellFormed = regexp.MustCompile(`^postgres(?:ql)?://(?:[^@/]*@)?[^@]*$`)
	tlsFiles   = regexp.MustCompile(`([?&]ssl(?:rootcert|cert|key|password)=)[^&]*`)
	passwords  = regexp.MustCompile(`(://[^:@/]*:)([^@/]+)(@)|([?&](?:ssl)?password=)([^&]+)`)
)

// open reads the settings. Its errors never quote the url, since that may hold a password.
func open(settings *yamlfile.Node, compile CompileCondition) connector.Opened {
	settings.AllowKeys("url", "password", "timeout", "max_reply")
	n := settings.Require("url", "give postgres://USER@HOST/DATABASE or sqlite:PATH")
	c := client{database: sqlite(""), maxReply: connector.MaxReply(settings, defaultMaxReply), compile: compile}
	var opened connector.Opened
	maskPasswords(n)
	switch text := strings.TrimSpace(n.Text()); {
	case n.Muted():
		if password := settings.Get("password"); !password.Muted() {
			opened.Secrets = []string{password.Text()}
		}
	case strings.HasPrefix(text, "sqlite:"):
		path := readPath(n, strings.TrimPrefix(text, "sqlite:"))
		c.database, opened.Destination = sqlite(path), "sqlite:"+path
		if settings.Get("password").Exists() {
			settings.Errorf("SQLite has no password; remove it")
		}
	case wellFormed.MatchString(text):
		p := readPostgres(n, text, settings.Get("password"), c.maxReply)
		if p != nil {
			c.database, opened.Destination = p, destination(&p.config.ConnConfig.Config)
			opened.ConfirmAbsence = confirmAbsence
			opened.Secrets = append(passwordsIn(text), p.config.ConnConfig.Password)
		}
	case strings.HasPrefix(text, "postgres://"), strings.HasPrefix(text, "postgresql://"):
		n.Errorf("has an unescaped @ or /; write them as %%40 and %%2F, or give the password under password")
	default:
		n.Errorf("must be postgres://USER@HOST/DATABASE or sqlite:PATH")
	}
	opened.Connector = c
	return opened
}

func readPath(n *yamlfile.Node, path string) string {
	if path == "" || strings.HasPrefix(path, "//") || strings.HasPrefix(path, ":") || strings.Contains(path, "?") {
		n.Errorf("must name a file, with no // and no options, as in sqlite:shop.db or sqlite:/var/lib/shop.db")
	}
	return n.ResolvePath(path)
}

func readPostgres(n *yamlfile.Node, text string, password *yamlfile.Node, maxReply int) *postgres {
	p := &postgres{}
	config, err := parseConfig(text)
	if err != nil {
		// The TLS files may exist only on a worker, or belong to an earlier release. The release must still load.
		var errWithoutFiles error
		config, errWithoutFiles = parseConfig(tlsFiles.ReplaceAllString(text, "$1"))
		if errWithoutFiles != nil {
			n.Errorf("%v", errWithoutFiles)
			return nil
		}
		n.Warnf("%v; the process that makes its calls needs it", err)
		p.unusable = errors.New("the files for TLS cannot be read")
	}
	p.config = config
	conn := config.ConnConfig
	requireVerifiedTLS(&conn.Config, text)
	if conn.Database == "" {
		n.Errorf("names no database; end it with /DATABASE")
	}
	if password.Exists() {
		if len(passwordsIn(tlsFiles.ReplaceAllString(text, "$1"))) > 0 {
			password.Errorf("the url has a password too; keep one")
		}
		conn.Password = password.Text()
	}
	if conn.Password == redact.Mark {
		p.unusable = errors.New("the password was not stored with its release; supply it from the environment or a file")
	}
	conn.RuntimeParams["client_encoding"] = "UTF8"
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "doorsill")
	conn.MaxProtocolMessageBodyLen = 2*maxReply + 64<<10 // bytes travel as hex, and a row's description must fit
	return p
}

func parseConfig(text string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(text)
	if unparsed, is := errors.AsType[*pgconn.ParseConfigError](err); is {
		unparsed.ConnString = ""
		err = errors.New(strings.TrimPrefix(unparsed.Error(), "cannot parse ``: "))
	}
	return config, err
}

// destination returns everything that determines which tables a statement reaches, except for the user, which is a
// credential.
func destination(config *pgconn.Config) string {
	var hosts []string
	for _, host := range append([]*pgconn.FallbackConfig{{Host: config.Host, Port: config.Port}}, config.Fallbacks...) {
		name := strings.ToLower(host.Host)
		if network, _ := pgconn.NetworkAddress(host.Host, host.Port); network == "unix" {
			name = url.PathEscape(host.Host)
		}
		hosts = append(hosts, net.JoinHostPort(name, fmt.Sprint(host.Port)))
	}
	query := url.Values{}
	for _, name := range []string{"options", "search_path"} {
		if value := config.RuntimeParams[name]; value != "" {
			query.Set(name, value)
		}
	}
	address := "postgres://" + strings.Join(slices.Compact(hosts), ",") + "/" + url.PathEscape(config.Database)
	return strings.TrimSuffix(address+"?"+query.Encode(), "?")
}

// passwordsIn returns each password in a url, both escaped and unescaped.
func passwordsIn(text string) (all []string) {
	for _, match := range passwords.FindAllStringSubmatch(text, -1) {
		unescaped, _ := url.PathUnescape(match[2] + match[5])
		all = append(all, match[2]+match[5], unescaped)
	}
	return all
}

// maskPasswords keeps literal passwords in the url out of the release's digest and its stored copy. The rest of the url
// stays.
func maskPasswords(n *yamlfile.Node) {
	written, _ := n.Original().(string)
	kept := passwords.ReplaceAllStringFunc(written, func(match string) string {
		if parts := passwords.FindStringSubmatch(match); !strings.Contains(parts[2]+parts[5], "${{") {
			return parts[1] + parts[4] + redact.Mark + parts[3]
		}
		return match
	})
	if kept != written {
		n.Mask(kept)
	}
}
