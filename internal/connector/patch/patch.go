// Package patch validates a unified diff before a connector passes it to git apply, so that what is applied is what a
// reviewer read. It does not decide which paths may be changed. Start with [Read].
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
	// Git strips the first component of a path whatever it is. Without a/ or b/, /etc/x would become etc/x and src/x
	// would become x.
	prefixed = regexp.MustCompile(`^(diff --git "?a/.* "?b/|(---|\+\+\+) ("?[ab]/|/dev/null(\s|$)))`)
	binary   = regexp.MustCompile(`^(GIT binary patch|(Binary files|Files) .* differ)\r?$`)

	errNoHunk = errors.New("a hunk must begin with its lines and their counts, as in @@ -12,7 +12,8 @@")
)

// Patch is a unified diff that git apply will apply completely, and in the right place.
type Patch struct {
	// Text ends in a newline.
	Text  string
	Files int
	// Binary means that some file's change is not given as lines of text.
	Binary bool
}

// Read validates a patch. It rejects whatever git apply would silently skip, or would reject without giving the cause.
// It adds a missing final newline, which a shell's $(…) removes. That is safe, because a diff has a special line to say
// that a file lacks one.
func Read(text string) (Patch, error) {
	switch {
	case strings.TrimSpace(text) == "":
		return Patch{}, errors.New("is empty; give a unified diff, as git diff prints it")
	case strings.HasPrefix(text, "\ufeff"):
		return Patch{}, errors.New("begins with a byte order mark, which hides its first line from git; save it without one")
	}
	text = strings.TrimSuffix(text, "\n")
	s := scanner{Patch: Patch{Text: text + "\n", Binary: strings.ContainsRune(text, 0)}, lines: strings.Split(text, "\n")}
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

type scanner struct {
	Patch
	lines       []string
	at          int
	hunk        int  // the number of the line on which this file's latest hunk began
	inGitHeader bool // this file has had a diff --git line, and no --- line yet
}

func (s *scanner) peek() string {
	if s.at+1 == len(s.lines) {
		return ""
	}
	return s.lines[s.at+1]
}

// step validates the current line, and advances past any further lines that belong with it.
func (s *scanner) step() error {
	switch line := s.lines[s.at]; {
	case strings.HasPrefix(line, "diff --git "):
		s.Files, s.hunk, s.inGitHeader = s.Files+1, 0, true
		return checkHeader(line)
	case strings.HasPrefix(line, "--- ") && strings.HasPrefix(s.peek(), "+++ "):
		if !s.inGitHeader {
			s.Files++
		}
		if err := checkHeader(line); err != nil {
			return err
		}
		s.at, s.hunk, s.inGitHeader = s.at+1, 0, false
		if err := checkHeader(s.lines[s.at]); err != nil || strings.HasPrefix(s.peek(), "@@") {
			return err
		}
		s.at++
		return errNoHunk
	case strings.HasPrefix(line, "Only in ") && strings.Contains(line, ": "):
		return errors.New("names a file without its content; give diff the option -N")
	case binary.MatchString(line):
		s.Binary = true
	case strings.HasPrefix(line, "@@"):
		return s.readHunk()
	case line == "-- " && strings.IndexAny(s.peek(), "0123456789") == 0: // git format-patch ends with a signature that has its version
		s.hunk, s.inGitHeader = 0, false
	case s.inGitHeader && strings.IndexAny(line, "+- ") == 0:
		return errors.New("a file's changes must follow its --- and +++ lines, in hunks")
	case s.hunk > 0 && strings.IndexAny(line, "+- ") == 0:
		return s.miscounted("more")
	}
	return nil
}

func checkHeader(line string) error {
	switch {
	case strings.HasSuffix(line, "\r"):
		return errors.New("ends in CRLF, so the files' own line endings cannot be determined; send the patch as git printed it")
	case !prefixed.MatchString(line):
		return fmt.Errorf("%.200q must give its path from the repository's root, after a/ or b/", line)
	}
	return nil
}

// readHunk advances past one hunk, and checks its lines against the counts in its header.
func (s *scanner) readHunk() error {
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
		switch line := s.peek(); {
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

func (s *scanner) miscounted(how string) error {
	return fmt.Errorf("the hunk at line %d is miscounted: it has %s lines than its header says, "+
		"counting those that begin with a space, - or +", s.hunk, how)
}
