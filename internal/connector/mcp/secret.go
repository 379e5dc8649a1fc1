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

// minGuessedLength is the shortest value that is redacted on a guess that it is secret. Redacting a shorter one, such
// as "postgres", would corrupt ordinary data.
const minGuessedLength = 12

// findCredentials returns the likely credentials in name=value entries: each value whose name suggests one, such as
// API_KEY or --token, and each value that contains one.
func findCredentials(entries []string, shortest int) (found []string) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		parts := credentialsWithin(value)
		if len(value) >= shortest && (len(parts) > 0 || credentialName.MatchString(name) && !isPath(value)) {
			found = append(found, value)
		}
		found = append(found, slices.DeleteFunc(parts, func(part string) bool { return len(part) < minGuessedLength })...)
	}
	return found
}

// credentialsWithin returns the credentials in a URL or in a header value.
func credentialsWithin(value string) (parts []string) {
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

// templateValues returns the values that the templates in some settings produced. The release redacts these from
// outcomes, but it never sees a child's log.
func templateValues(settings []*yamlfile.Node) (found []string) {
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

// logRedactor returns a redactor that also removes each line of a multi-line secret, since output is logged line by
// line.
func logRedactor(secrets []string) redact.Redactor {
	for line := range strings.Lines(strings.Join(secrets, "\n")) {
		secrets = append(secrets, strings.TrimSpace(line))
	}
	return redact.New(slices.DeleteFunc(secrets, func(s string) bool { return len(s) < redact.MinSecretLength })...)
}

// argEntries converts a command's arguments to every name=value entry that they could represent.
func argEntries(argv []string) (entries []string) {
	for n, word := range argv {
		entries = append(entries, word, "="+word)
		if n > 0 && strings.HasPrefix(argv[n-1], "--") && !strings.HasPrefix(word, "-") {
			entries = append(entries, argv[n-1]+"="+word)
		}
	}
	return entries
}

func isSecret(path, before string) bool {
	return path != "dir" && http.Kind.Secret(path, before)
}

// isPath reports whether value is a path on this machine, rather than a secret that starts with a slash. Paths must not
// be redacted, because answers are full of them.
func isPath(value string) bool {
	exists := func(path string) bool { _, err := os.Stat(path); return err == nil }
	parent := filepath.Dir(value)
	return filepath.IsAbs(value) && (exists(value) || parent != filepath.Dir(parent) && exists(parent))
}
