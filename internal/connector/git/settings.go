package git

import (
	"encoding/base64"
	"log/slog"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

const defaultMaxReply = 4 << 20

// remote is a repository's address and credentials.
type remote struct {
	url string
	// protocol is the only protocol that git may use: http, https, ssh or file.
	protocol string
	// basic is the user and password, encoded for Basic authentication.
	basic string
	// files maps the names of key and certificate files, which are written for each git command, to their contents.
	files   map[string]string
	secrets []string
}

// sshAddress matches both of git's forms of an ssh address. No part of it can start with "-", like an option.
var sshAddress = regexp.MustCompile(`^(ssh://` + sshHost + `(:\d+)?/|` + sshHost + `:/?)[\w~.][\w~./+@-]*$`)

const sshHost = `(\w[\w.-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:]+\])`

// open reads the settings. Its errors never quote a setting, since any of them may hold a secret.
func open(settings *yamlfile.Node, caches *sync.Map, log *slog.Logger) connector.Opened {
	settings.AllowKeys("url", "user", "password", "tls", "ssh", "timeout", "max_reply")
	const hint = "give the repository as https://host/path, ssh://user@host/path, user@host:path or a folder"
	address := settings.RequireNonEmpty("url", hint)
	r, destination := remote{url: strings.TrimSpace(address.Text()), files: map[string]string{}}, ""
	switch first, _, _ := strings.Cut(r.url, "/"); {
	case address.Muted():
	case first == "http:" || first == "https:":
		r.readHTTP(settings)
		destination = r.url
	case sshAddress.MatchString(r.url):
		r.protocol, destination = "ssh", r.url
		settings.Require("ssh", "give key and known_hosts")
	case filepath.IsAbs(r.url) || !strings.Contains(first, ":"):
		r.protocol, r.url, destination = "file", settings.ResolvePath(r.url), filepath.Clean(r.url)
	default:
		address.Errorf("is not a supported address; %s", hint)
	}
	r.readSSH(settings.Get("ssh"))
	for _, only := range [][2]string{{"user", "http"}, {"password", "http"}, {"tls", "https"}, {"ssh", "ssh"}} {
		if n := settings.Get(only[0]); n.Exists() && r.protocol != "" && !strings.HasPrefix(r.protocol, only[1]) {
			n.Errorf("is for a url that uses %s; remove it", only[1])
		}
	}
	c := &client{remote: r, maxReply: connector.MaxReply(settings, defaultMaxReply), log: log.With("settings", settings.Path)}
	c.cache = sharedCache(caches, canon.Digest("repository", []any{r.url, r.basic, r.files["ssh.key"], r.files["tls.cert"]}))
	c.retainCache()
	opened := connector.Opened{Connector: c, Destination: destination, Secrets: r.secrets}
	if r.protocol != "file" {
		opened.MinSettle = connector.OrphanTimeout
	}
	return opened
}

func (r *remote) readHTTP(settings *yamlfile.Node) {
	if u, err := url.Parse(r.url); err == nil && (u.User != nil || u.RawQuery != "") {
		settings.Get("url").Rejectf("may not contain a user, a password or a query; give the first two as user and password")
	}
	r.url = strings.TrimRight(http.ReadEndpoint(settings).URL, "/")
	r.protocol, _, _ = strings.Cut(r.url, ":")
	for _, n := range settings.Get("tls").Fields() {
		r.files["tls."+n.Key] = n.Text()
	}
	if !settings.Get("user").Exists() && !settings.Get("password").Exists() {
		return
	}
	user := settings.Require("user", "give the user that the password or token belongs to")
	if strings.Contains(user.Text(), ":") {
		user.Errorf("may not contain a colon; give what follows it as password")
	}
	password := strings.TrimSpace(settings.Require("password", "give the user's token, as in ${{ env.GIT_TOKEN }}").Text())
	r.basic = base64.StdEncoding.EncodeToString([]byte(strings.TrimSpace(user.Text()) + ":" + password))
	r.secrets = []string{password, r.basic}
}

func (r *remote) readSSH(n *yamlfile.Node) {
	n.AllowKeys("key", "known_hosts")
	if !n.Exists() {
		return
	}
	key := n.Require("key", `give the private key, as in ${{ file("id_ed25519") }}`)
	if !strings.Contains(key.Text(), "PRIVATE KEY-----") {
		key.Errorf(`contains no private key; give the text, not a path, as in ${{ file("id_ed25519") }}`)
	}
	hosts := n.Require("known_hosts", "give the host's public key, as ssh-keyscan prints it")
	if len(strings.Fields(hosts.Text())) < 3 {
		hosts.Errorf(`contains no host key; give the text, not a path, as in ${{ file("known_hosts") }}`)
	}
	// ssh accepts a key only with Unix line endings, including a final one.
	r.files["ssh.key"] = strings.ReplaceAll(strings.TrimSpace(key.Text()), "\r", "") + "\n"
	r.files["ssh.known_hosts"] = hosts.Text() + "\n"
}
