package mcp

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/redact"
	"github.com/doorsill/doorsill/internal/source"
)

const (
	defaultMaxReply = 8 << 20
	highestMaxReply = 64 << 20
)

// open never quotes a setting in a fault, since any of them may hold a secret.
func (p *pool) open(settings *source.Node) (opened connector.Opened) {
	settings.Only("command", "env", "dir", "url", "headers", "tls", "timeout", "max_reply")
	maxReply := settings.Get("max_reply").Int(1, highestMaxReply, defaultMaxReply)
	h, others := &handle{pool: p}, []string{"url", "headers", "tls"}
	if settings.Get("url").Exists() && !settings.Get("command").Exists() {
		endpoint := http.ReadEndpoint(settings)
		h.dial, others = remote{endpoint, maxReply}.dial, []string{"env", "dir"}
		opened.Destination, opened.Secrets = endpoint.URL, endpoint.Secrets
	} else {
		c := p.readChild(settings, &opened)
		c.maxReply = maxReply
		h.dial = c.dial
	}
	for _, other := range others {
		if field := settings.Get(other); field.Exists() {
			field.Fault("give either command, with env and dir, or url, with headers and tls")
		}
	}
	same, _ := settings.Value().(canon.Object)
	delete(same, "timeout")
	h.key = canon.Digest("upstream", []any{settings.Path, opened.Destination, same})
	h.take()
	opened.Connector = h
	return opened
}

// needed is what a child gets without being given it. Windows starts nothing without the last ones.
var needed = []string{"PATH", "HOME", "SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP"}

func (p *pool) readChild(settings *source.Node, opened *connector.Opened) *child {
	const hint = "give the program and its arguments as a list, as in [npx, -y, some-server], or give url"
	c, known := &child{}, true
	for _, word := range settings.Need("command", hint).NotEmpty(hint).Items() {
		c.argv, known = append(c.argv, scalar(word)), known && !word.Muted()
	}
	dir := scalar(settings.Get("dir"))
	if known && len(c.argv) > 0 {
		opened.Destination = canon.Text([]any{c.argv, dir})
	}
	if c.dir = dir; !filepath.IsAbs(dir) && (dir != "" || !p.Inherit) {
		c.dir, _ = filepath.Abs(filepath.Join(filepath.Dir(settings.File), dir))
	}
	c.env = slices.DeleteFunc(slices.Clone(p.Environ), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasPrefix(name, "DOORSILL_") || !p.Inherit && !slices.Contains(needed, name)
	})
	inherited := len(c.env)
	for _, variable := range settings.Get("env").OmitEmpty().Fields() {
		if variable.Key == "" || strings.ContainsAny(variable.Key, "=\x00") {
			variable.Fault("is not the name of a variable")
		}
		c.env = append(c.env, variable.Key+"="+scalar(variable))
	}
	opened.Secrets = slices.Concat(credentials(c.env[:inherited], longEnough), credentials(slices.Concat(c.env[inherited:], flags(c.argv)), redact.Shortest))
	c.redactor = redact.New(opened.Secrets...)
	c.log = p.Log.With("connector", strings.TrimSuffix(strings.TrimPrefix(settings.Path, "connectors."), "."+Name))
	return c
}

// scalar keeps a number's spelling, since 4.0 is not version 4.
func scalar(n *source.Node) string {
	if n.Exists() && n.Scalar() == nil {
		n.Fault("must be text")
	}
	return fmt.Sprint(cmp.Or(n.Scalar(), any("")))
}

var credentialName = regexp.MustCompile(`(?i)(token|secret|password|passwd|credentials?|apikey|[_-]key|[_-]pat)$`)

// longEnough is the length from which a value that is only guessed to be secret is
// taken for one. Redacting a shorter one, such as "postgres", would spoil ordinary data.
const longEnough = 12

// credentials lists the values of some name=value entries that a name such as
// API_KEY or --token marks as one, and the URLs that hold a password.
func credentials(entries []string, shortest int) (found []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		password := ""
		if u, err := url.Parse(value); err == nil {
			password, _ = u.User.Password()
		}
		if len(value) >= shortest && (password != "" || credentialName.MatchString(name) && !isPath(value)) {
			found = append(found, value, entry)
		}
		if len(password) >= longEnough {
			found = append(found, password)
		}
	}
	return found
}

// flags spells each word of a command as the entries that it may be.
func flags(argv []string) (entries []string) {
	for n, word := range argv {
		if entries = append(entries, word, "="+word); n > 0 && strings.HasPrefix(argv[n-1], "--") && !strings.HasPrefix(word, "-") {
			entries = append(entries, argv[n-1]+"="+word)
		}
	}
	return entries
}

func secret(path, before string) bool {
	return path != "dir" && http.Kind.Secret(path, before)
}

// isPath tells a place on this machine, which answers are full of, from a secret that starts with a slash.
func isPath(value string) bool {
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }
	parent := filepath.Dir(value)
	return filepath.IsAbs(value) && (exists(value) || parent != filepath.Dir(parent) && exists(parent))
}
