package mcp

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

const defaultMaxReply = 8 << 20

// open reads the settings. Its errors never quote a setting, since any of them may hold a secret.
func (p *pool) open(settings *yamlfile.Node) (opened connector.Opened) {
	settings.AllowKeys("command", "env", "dir", "url", "headers", "tls", "timeout", "max_reply")
	maxReply := connector.MaxReply(settings, defaultMaxReply)
	h, dir := &handle{pool: p}, ""
	conflicting := []string{"url", "headers", "tls"}
	if settings.Get("url").Exists() && !settings.Get("command").Exists() {
		endpoint := http.ReadEndpoint(settings)
		h.dial = remote{endpoint, maxReply}.dial
		conflicting = []string{"env", "dir"}
		inURL := findCredentials([]string{"=" + strings.TrimSpace(canon.Text(settings.Get("url").Scalar()))}, redact.MinSecretLength)
		opened.Destination, opened.Secrets = endpoint.URL, slices.Concat(endpoint.Secrets, inURL)
	} else {
		c := p.readChild(settings, &opened)
		c.maxReply = maxReply
		h.dial, dir = c.dial, c.dir
	}
	for _, key := range conflicting {
		if field := settings.Get(key); field.Exists() {
			field.Errorf("give either command, with env and dir, or url, with headers and tls")
		}
	}
	identity, _ := settings.Value().(canon.Object)
	delete(identity, "timeout")
	h.key = canon.Digest("upstream", []any{settings.Path, opened.Destination, dir, identity})
	h.acquire()
	opened.Connector = h
	return opened
}

// baseEnv lists the variables that a child always inherits. The last five are needed on Windows.
var baseEnv = []string{"PATH", "HOME", "SYSTEMROOT", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP"}

func (p *pool) readChild(settings *yamlfile.Node, opened *connector.Opened) *child {
	c, known := &child{}, true
	const hint = "give the program and its arguments as a list, as in [npx, -y, some-server], or give url"
	words := settings.RequireNonEmpty("command", hint).Items()
	variables := settings.Get("env").OmitEmpty().Fields()
	for _, word := range words {
		c.argv = append(c.argv, scalar(word))
		known = known && !word.Muted()
	}
	if len(words) > 0 && words[0].Scalar() == "" {
		words[0].Errorf("is empty; name the program")
	}
	dir := scalar(settings.Get("dir"))
	if known && len(c.argv) > 0 {
		opened.Destination, opened.Address = canon.Text([]any{c.argv, dir}), commandLine(c.argv, dir)
	}
	c.dir = dir
	if !filepath.IsAbs(dir) && (dir != "" || !p.Inherit) {
		c.dir = settings.ResolvePath(dir)
	}
	c.env = slices.DeleteFunc(slices.Clone(p.Environ), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return strings.HasPrefix(name, "DOORSILL_") || !p.Inherit && !slices.Contains(baseEnv, name)
	})
	inherited := len(c.env)
	for _, variable := range variables {
		if variable.Key == "" || strings.ContainsAny(variable.Key, "=\x00") {
			variable.Errorf("is not the name of a variable")
		}
		c.env = append(c.env, variable.Key+"="+scalar(variable))
	}
	opened.Secrets = slices.Concat(
		findCredentials(c.env[:inherited], minGuessedLength),
		findCredentials(slices.Concat(c.env[inherited:], argEntries(c.argv)), redact.MinSecretLength),
	)
	c.redactor = logRedactor(slices.Concat(opened.Secrets, templateValues(words), templateValues(variables)))
	c.log = p.Log.With("connector", strings.TrimSuffix(strings.TrimPrefix(settings.Path, "connectors."), "."+Name))
	return c
}

// scalar returns a scalar as it was written, since version 4.0 is not version 4.
func scalar(n *yamlfile.Node) string {
	if n.Exists() && n.Scalar() == nil {
		n.Errorf("must be text")
	}
	return fmt.Sprint(cmp.Or(n.Scalar(), any("")))
}

// commandLine formats a command for display. It quotes arguments as JSON does, because the redactor recognises a secret
// in that encoding.
func commandLine(argv []string, dir string) string {
	words := slices.Clone(argv)
	for n, word := range words {
		if word == "" || strings.ContainsAny(word, " \t\n\"'") {
			words[n] = string(canon.Bytes(word))
		}
	}
	if dir != "" {
		words = append(words, "(in "+dir+")")
	}
	return strings.Join(words, " ")
}
