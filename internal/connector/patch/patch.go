// Package patch checks a patch before a connector gives it to git apply, so that
// what is applied is what a reviewer read. It decides nothing about paths.
package patch

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	hunkHeader = regexp.MustCompile(`^@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@`)
	// Git drops the first part of a path whatever it is, which would turn /etc/x into etc/x, and src/x into x.
	prefixed = regexp.MustCompile(`^(diff --git "?a/.* "?b/|(---|\+\+\+) ("?[ab]/|/dev/null(\s|$)))`)
	binary   = regexp.MustCompile(`^(GIT binary patch|(Binary files|Files) .* differ)\r?$`)

	errNoHunk = errors.New("a hunk must begin with its lines and their counts, as in @@ -12,7 +12,8 @@")
)

// Patch is a unified diff of which git apply drops and misplaces nothing.
type Patch struct {
	// Text ends in a newline.
	Text  string
	Files int
	// Binary says that some file's change is not given as lines.
	Binary bool
}

// Read finds what git apply would pass over in silence, or report without its cause. It
// supplies the last newline, which a shell's $(…) takes away; its absence cannot mean
// anything, since a diff has a line of its own to say that a file lacks one.
func Read(text string) (Patch, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return Patch{}, errors.New("is empty; give a unified diff, as git diff prints it")
	case strings.HasPrefix(text, "\ufeff"):
		return Patch{}, errors.New("begins with a byte order mark, which hides its first line from git; save it without")
	}
	text = strings.TrimSuffix(text, "\n")
	s := scan{Patch: Patch{Text: text + "\n", Binary: strings.ContainsRune(text, 0)}, lines: strings.Split(text, "\n")}
	for ; s.at < len(s.lines); s.at++ {
		if err := s.step(); err != nil {
			return Patch{}, fmt.Errorf("line %d: %w", s.at+1, err)
		}
	}
	if s.Files == 0 {
		return Patch{}, errors.New("names no file; give a unified diff, as git diff prints it")
	}
	return s.Patch, nil
}

type scan struct {
	Patch
	lines     []string
	at        int
	hunk      int  // the number of the line on which this file's latest hunk began
	announced bool // a diff --git line has counted this file
}

func (s *scan) next() string {
	if s.at+1 == len(s.lines) {
		return ""
	}
	return s.lines[s.at+1]
}

func (s *scan) step() error {
	switch line := s.lines[s.at]; {
	case strings.HasPrefix(line, "diff --git "):
		s.Files, s.hunk, s.announced = s.Files+1, 0, true
		return checkHeader(line)
	case strings.HasPrefix(line, "--- ") && strings.HasPrefix(s.next(), "+++ "):
		if !s.announced {
			s.Files++
		}
		if err := checkHeader(line); err != nil {
			return err
		}
		s.at, s.hunk, s.announced = s.at+1, 0, false
		if err := checkHeader(s.lines[s.at]); err != nil || strings.HasPrefix(s.next(), "@@") {
			return err
		}
		s.at++
		return errNoHunk
	case strings.HasPrefix(line, "Only in ") && strings.Contains(line, ": "):
		return errors.New("names a file without its content; give diff the option -N")
	case binary.MatchString(line):
		s.Binary = true
	case strings.HasPrefix(line, "@@"):
		return s.count()
	case line == "-- " && strings.IndexAny(s.next(), "0123456789") == 0: // git format-patch signs off with its version
		s.hunk, s.announced = 0, false
	case s.announced && strings.IndexAny(line, "+- ") == 0:
		return errors.New("a file's changes must follow its --- and +++ lines, in hunks")
	case s.hunk > 0 && strings.IndexAny(line, "+- ") == 0:
		return s.miscounted("more")
	}
	return nil
}

func checkHeader(line string) error {
	switch {
	case strings.HasSuffix(line, "\r"):
		return errors.New("ends in CRLF, so there is no telling which line ends are the files' own; send the patch as git printed it")
	case !prefixed.MatchString(line):
		return fmt.Errorf("%.200q must give its path from the repository's root, after a/ or b/", line)
	}
	return nil
}

// count passes over one hunk.
func (s *scan) count() error {
	m := hunkHeader.FindStringSubmatch(s.lines[s.at])
	if m == nil {
		return errNoHunk
	}
	before, _ := strconv.Atoi(cmp.Or(m[2], "1"))
	after, _ := strconv.Atoi(cmp.Or(m[3], "1"))
	if before == 0 && m[1] != "0" {
		return errors.New("the hunk has no lines of context, so git would put it at the end of the file; add some")
	}
	for s.hunk = s.at + 1; before > 0 || after > 0; s.at++ {
		switch line := s.next(); {
		case s.at+1 == len(s.lines):
			return s.miscounted("fewer")
		case line == "" || line[0] == ' ':
			before, after = before-1, after-1
		case line[0] == '-':
			before--
		case line[0] == '+':
			after--
		case line[0] != '\\':
			s.at++
			return s.miscounted("fewer")
		}
	}
	if before < 0 || after < 0 {
		return s.miscounted("other")
	}
	return nil
}

func (s *scan) miscounted(how string) error {
	return fmt.Errorf("the hunk at line %d is miscounted: it has %s lines than its header says, counting those that begin with a space, - or +", s.hunk, how)
}
