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
	// Each has the credential as its group.
	credentialsInText = []*regexp.Regexp{
		regexp.MustCompile(`://[^/:@\s]*:([^/\s]+)@`),
		regexp.MustCompile(`(?i)` + credentialWords + `"?\s*[=:]\s*"?(?:(?:bearer|basic|token) +)?([^\s&;"]+)`),
		regexp.MustCompile(`\b((?:sk|rk|gh[opsu]|github_pat|glpat|xox[abp])[-_][\w-]{16,})`),
		regexp.MustCompile(`^https?://[^/]+/(?:[^?]*/)?(\w{32,})(?:[/?]|$)`),
	}
	templates    = regexp.MustCompile(`(?s)\$\{\{.*?\}\}`)
	unfitForFile = regexp.MustCompile(`[^\w-]+`)
)

// secretFiles has the credentials that are taken out of a file, by the name of the private file that each goes to.
type secretFiles struct {
	folder string
	values map[string]string
	// settings is the text of the settings as they were, which may read some files already.
	settings string
}

// extractSecrets replaces each credential in the connector's settings with a template that reads it from a file.
func (f *File) extractSecrets() *secretFiles {
	settings := f.settings()
	s := &secretFiles{strings.TrimSuffix(f.Path, filepath.Ext(f.Path)) + ".secrets", map[string]string{}, fmt.Sprint(settings.value())}
	if command := settings.in("command"); command.Node != nil {
		flag := ""
		for n, word := range command.Content {
			name, value, joined := strings.Cut(word.Value, "=")
			switch {
			case joined && credentialName.MatchString(name) && !strings.ContainsAny(name, ":/ "):
				word.Value = name + "=" + s.extract(fmt.Sprint("argument-", n), name, value)
			case strings.HasPrefix(word.Value, "--"):
				word.Value = s.extract(fmt.Sprint("argument-", n), "", word.Value)
			default:
				word.Value = s.extract(fmt.Sprint("argument-", n), flag, word.Value)
			}
			flag = ""
			if strings.HasPrefix(name, "-") && !joined {
				flag = name
			}
		}
	}
	if url := settings.in("url"); url.Node != nil {
		url.Value = s.extract("url", "", url.Value)
	}
	for _, field := range []string{"env", "headers"} {
		settings.in(field).each(func(name string, value mapping) { value.Value = s.extract(field+"-"+name, name, value.Value) })
	}
	settings.walk(func(n mapping) {
		if strings.Contains(n.Value, "${{") {
			n.Tag = "!!str" // it may have been a number
		}
	})
	return s
}

// extract takes the whole value if its name is that of a credential, and else each credential inside it.
func (s *secretFiles) extract(label, name, value string) string {
	if credentialName.MatchString(name) && value != "" && !isPath(value) && !templates.MatchString(value) {
		scheme := authScheme.FindString(value)
		return scheme + s.keep(label, value[len(scheme):])
	}
	for _, pattern := range credentialsInText {
		// Templates are blanked out, so that none is taken for a credential.
		masked := templates.ReplaceAllStringFunc(value, func(t string) string { return strings.Repeat("\x00", len(t)) })
		matches := pattern.FindAllStringSubmatchIndex(masked, -1)
		for _, match := range slices.Backward(matches) {
			from, to := match[2], match[3]
			if !strings.Contains(masked[from:to], "\x00") && !isPath(value[from:to]) {
				value = value[:from] + s.keep(label, value[from:to]) + value[to:]
			}
		}
	}
	return value
}

func isPath(value string) bool {
	_, err := os.Stat(value)
	return err == nil && strings.ContainsAny(value, `/\`)
}

// keep gives the template that stands for a credential.
func (s *secretFiles) keep(label, value string) string {
	label = unfitForFile.ReplaceAllString(label, "_")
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

// write also keeps the folder out of Git.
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
