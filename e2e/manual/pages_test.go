package manual

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/cli"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var (
	project = os.DirFS(root)

	block       = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	span        = regexp.MustCompile("`([^`]+)`")
	link        = regexp.MustCompile(`\]\(([^):]+)\)`) // not a URL
	heading     = regexp.MustCompile(`(?m)^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\w -]`) // what an anchor leaves out of its heading
	call        = regexp.MustCompile(`(?m)(?:^|[ (])doorsill ([a-z][^|&;)#\n]*)`)
	quoted      = regexp.MustCompile(`'[^']*'|"[^"]*"| -- .*`)
)

// pages returns the text of every Markdown file, keyed by its path in the project.
func pages(t *testing.T) map[string]string {
	all := map[string]string{}
	Check(t, fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && slices.Contains([]string{"node_modules", "testdata", "dist"}, entry.Name()) {
			return fs.SkipDir
		}
		if path.Ext(name) == ".md" {
			all[name] = string(Must(fs.ReadFile(project, name))(t))
		}
		return err
	}))
	return all
}

func TestLinksResolve(t *testing.T) {
	t.Parallel() // so after any -update
	all, listed := pages(t), map[string]bool{}
	for name, text := range all {
		for _, match := range link.FindAllStringSubmatch(span.ReplaceAllString(block.ReplaceAllString(text, ""), ""), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(project, target); err != nil || anchor != "" && !slices.Contains(anchors(all[target]), anchor) {
				t.Errorf("%s links to %s, which is not there", name, match[1])
			}
			listed[target] = listed[target] || name == "docs/README.md"
		}
	}
	for name := range all {
		if name != "README.md" && name != "docs/README.md" && !listed[name] && !listed[path.Dir(name)] {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
}

func anchors(text string) (all []string) {
	for _, match := range heading.FindAllStringSubmatch(block.ReplaceAllString(text, ""), -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return all
}

func TestDocumentedCommandsAndFlagsExist(t *testing.T) {
	t.Parallel()
	tree, checked := cli.Commands(), 0
	tree.InitDefaultCompletionCmd()
	for name, text := range pages(t) {
		for _, match := range call.FindAllStringSubmatch(shellLines(text), -1) {
			checked++
			c, rest, _ := tree.Find(strings.Fields(quoted.ReplaceAllString(match[1], "value")))
			if c.HasSubCommands() && len(rest) > 0 && !strings.HasPrefix(rest[0], "-") {
				t.Errorf("%s: %s has no command %s", name, c.CommandPath(), rest[0])
			}
			for _, word := range rest {
				flag, is := strings.CutPrefix(word, "--")
				flag, _, _ = strings.Cut(flag, "=")
				if is && flag != "help" && c.Flag(flag) == nil {
					t.Errorf("%s: %s has no flag --%s", name, c.CommandPath(), flag)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no command was found")
	}
}

// shellLines returns the contents of a page's sh blocks and code spans, one command per line.
func shellLines(text string) string {
	var lines []string
	for _, match := range block.FindAllStringSubmatch(text, -1) {
		if match[1] == "sh" {
			lines = append(lines, strings.ReplaceAll(match[2], "\\\n", ""))
		}
	}
	for _, match := range span.FindAllStringSubmatch(block.ReplaceAllString(text, ""), -1) {
		lines = append(lines, strings.ReplaceAll(match[1], "\n", " "))
	}
	return strings.Join(lines, "\n")
}
