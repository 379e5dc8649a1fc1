package toolset

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/doorsill/doorsill/internal/base/osfile"
)

const credentialWords = `(?:token|secret|passw(?:or)?d|credentials?|apikey|authorization|cookie|(?:\b|_)(?:key|pat|pwd|pass|auth|sig))`

var (
	credentialName = regexp.MustCompile(`(?i)` + credentialWords + `$`)
	authScheme     = regexp.MustCompile(`(?i)^(?:bearer|basic|token) +`)
	// credentialsInText finds credentials inside a longer value. The first group of each pattern is the credential.
	credentialsInText = []*regexp.Regexp{
		regexp.MustCompile(`://[^/:@\s]*:([^/\s]+)@`),
		regexp.MustCompile(`(?i)` + credentialWords + `"?\s*[=:]\s*"?(?:(?:bearer|basic|token) +)?([^\s&;"]+)`),
		regexp.MustCompile(`\b((?:sk|rk|gh[opsu]|github_pat|glpat|xox[abp])[-_][\w-]{16,})`),
		regexp.MustCompile(`^https?://[^/]+/(?:[^?]*/)?(\w{32,})(?:[/?]|$)`),
	}
	templates        = regexp.MustCompile(`(?s)\$\{\{.*?\}\}`)
	unsafeInFileName = regexp.MustCompile(`[^\w-]+`)
)

// secretFiles holds the credentials that are extracted from a toolset file. values is keyed by the name of the private
// file in folder that each will be written to.
type secretFiles struct {
	folder string
	values map[string]string
	// settings is the text of the original settings, which may already refer to some files in folder.
	settings string
}

// extractSecrets replaces each credential in the connector's settings with a template that reads it from a file.
func (f *File) extractSecrets() *secretFiles {
	settings := f.settings()
	s := &secretFiles{
		folder:   strings.TrimSuffix(f.Path, filepath.Ext(f.Path)) + ".secrets",
		values:   map[string]string{},
		settings: fmt.Sprint(settings.value()),
	}
	if command := settings.get("command"); command.Node != nil {
		flag := ""
		for n, word := range command.Content {
			label := fmt.Sprint("argument-", n)
			name, value, joined := strings.Cut(word.Value, "=")
			switch {
			case joined && credentialName.MatchString(name) && !strings.ContainsAny(name, ":/ "):
				word.Value = name + "=" + s.extract(label, name, value)
			case strings.HasPrefix(word.Value, "--"):
				word.Value = s.extract(label, "", word.Value)
			default:
				word.Value = s.extract(label, flag, word.Value)
			}
			flag = ""
			if strings.HasPrefix(name, "-") && !joined {
				flag = name
			}
		}
	}
	if url := settings.get("url"); url.Node != nil {
		url.Value = s.extract("url", "", url.Value)
	}
	for _, field := range []string{"env", "headers"} {
		settings.get(field).each(func(name string, value mapping) { value.Value = s.extract(field+"-"+name, name, value.Value) })
	}
	settings.walk(func(n mapping) {
		if strings.Contains(n.Value, "${{") {
			n.Tag = "!!str" // it may have been a number
		}
	})
	return s
}

// extract returns value with its credentials replaced by templates. If name is a credential's name, that is the whole
// value. Otherwise it is each part that looks like a credential.
func (s *secretFiles) extract(label, name, value string) string {
	if credentialName.MatchString(name) && value != "" && !isPath(value) && !templates.MatchString(value) {
		scheme := authScheme.FindString(value)
		return scheme + s.store(label, value[len(scheme):])
	}
	for _, pattern := range credentialsInText {
		// Blank out the templates, so that none is mistaken for a credential.
		masked := templates.ReplaceAllStringFunc(value, func(t string) string { return strings.Repeat("\x00", len(t)) })
		matches := pattern.FindAllStringSubmatchIndex(masked, -1)
		for _, match := range slices.Backward(matches) {
			from, to := match[2], match[3]
			if !strings.Contains(masked[from:to], "\x00") && !isPath(value[from:to]) {
				value = value[:from] + s.store(label, value[from:to]) + value[to:]
			}
		}
	}
	return value
}

func isPath(value string) bool {
	_, err := os.Stat(value)
	return err == nil && strings.ContainsAny(value, `/\`)
}

// store assigns a credential to an unused file name, and returns the template that reads that file.
func (s *secretFiles) store(label, value string) string {
	label = unsafeInFileName.ReplaceAllString(label, "_")
	name := label
	for n := 2; s.values[name] != "" || strings.Contains(s.settings, s.template(name)); n++ {
		name = fmt.Sprint(label, ".", n)
	}
	s.values[name] = value
	return s.template(name)
}

func (s *secretFiles) template(name string) string {
	return "${{ file(" + strconv.Quote(filepath.Base(s.folder)+"/"+name) + ") }}"
}

// write writes the credentials to their files, and adds a .gitignore that keeps the folder out of Git.
func (s *secretFiles) write() error {
	if len(s.values) == 0 {
		return nil
	}
	if err := osfile.MkdirAll(s.folder); err != nil {
		return err
	}
	if err := osfile.Replace(filepath.Join(s.folder, ".gitignore"), []byte("*\n")); err != nil {
		return err
	}
	for name, value := range s.values {
		if err := osfile.Replace(filepath.Join(s.folder, name), []byte(value)); err != nil {
			return err
		}
	}
	return nil
}
