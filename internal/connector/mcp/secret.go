package mcp

import (
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector/http"
)

var (
	credentialName = regexp.MustCompile(`(?i)(token|secret|password|passwd|passphrase|credentials?|apikey|(^|[_-])(key|pat|pass)|[_-]pwd)$`)
	bearer         = regexp.MustCompile(`\b(?:Bearer|Basic) +([\w.~+/=-]{12,})`)
	template       = regexp.MustCompile(`(?s)\$\{\{.*?\}\}`)
)

// longEnough is the length from which a value that is only guessed to be secret is
// taken for one. Redacting a shorter one, such as "postgres", would spoil ordinary data.
const longEnough = 12

// credentials lists the values of some name=value entries that a name such as
// API_KEY or --token marks as one, and those that hold one.
func credentials(entries []string, shortest int) (found []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		parts := within(value)
		if len(value) >= shortest && (len(parts) > 0 || credentialName.MatchString(name) && !isPath(value)) {
			found = append(found, value)
		}
		found = append(found, slices.DeleteFunc(parts, func(part string) bool { return len(part) < longEnough })...)
	}
	return found
}

// within lists the credentials in a URL or in the value of a header.
func within(value string) (parts []string) {
	if match := bearer.FindStringSubmatch(value); match != nil {
		parts = append(parts, match[1])
	}
	if u, err := url.Parse(value); err == nil && u.Scheme != "" {
		if password, _ := u.User.Password(); password != "" {
			parts = append(parts, password)
		}
		for name, values := range u.Query() {
			if credentialName.MatchString(name) {
				parts = append(parts, values...)
			}
		}
	}
	return parts
}

// embedded lists what the templates in some settings gave. The release keeps that
// from outcomes, but it never sees a child's log.
func embedded(settings []*yamlfile.Node) (found []string) {
	for _, n := range settings {
		written, _ := n.Original().(string)
		value, _ := n.Scalar().(string)
		literals := template.Split(written, -1)
		for i, literal := range literals {
			literals[i] = regexp.QuoteMeta(literal)
		}
		if pattern, err := regexp.Compile("(?s)^" + strings.Join(literals, "(.*)") + "$"); err == nil && len(literals) > 1 {
			found = append(append(found, value), pattern.FindStringSubmatch(value)...)
		}
	}
	return slices.DeleteFunc(found, isPath)
}

// forLog also removes each line of a secret, since a log is taken line by line.
func forLog(secrets []string) redact.Redactor {
	var lines []string
	for line := range strings.Lines(strings.Join(secrets, "\n")) {
		line = strings.TrimSpace(line)
		if len(line) >= redact.MinSecretLength {
			lines = append(lines, line)
		}
	}
	return redact.New(append(lines, slices.DeleteFunc(secrets, func(s string) bool { return len(s) < redact.MinSecretLength })...)...)
}

// flags spells each word of a command as the entries that it may be.
func flags(argv []string) (entries []string) {
	for n, word := range argv {
		entries = append(entries, word, "="+word)
		if n > 0 && strings.HasPrefix(argv[n-1], "--") && !strings.HasPrefix(word, "-") {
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
