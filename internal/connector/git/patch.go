package git

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxPatch = 512 << 10
	maxFiles = 1000
)

var (
	hunkHeader = regexp.MustCompile(`^@@ -(\d{1,9})(?:,(\d{1,9}))? \+\d{1,9}(?:,(\d{1,9}))? @@`)
	// Git drops the first part of a path whatever it is, which would turn /etc/x into etc/x, and src/x into x.
	prefixed = regexp.MustCompile(`^(diff --git "?a/.* "?b/|(---|\+\+\+) ("?[ab]/|/dev/null(\s|$)))`)
	binary   = regexp.MustCompile(`^(GIT binary patch|(Binary files|Files) .* differ)\r?$`)

	errNoHunk = errors.New("a hunk must begin with its lines and their counts, as in @@ -12,7 +12,8 @@")
)

// checkPatch finds what git apply would pass over in silence, or report without its
// cause. It decides nothing about paths: those are read from the tree that git makes.
func checkPatch(patch string) error {
	switch {
	case strings.TrimSpace(patch) == "":
		return errors.New("is empty; give a unified diff, as git diff prints it")
	case len(patch) > maxPatch:
		return fmt.Errorf("is larger than %d KiB; split it", maxPatch>>10)
	case strings.ContainsRune(patch, 0):
		return errors.New("is binary; only changes to text can be reviewed")
	case strings.HasPrefix(patch, "\ufeff"):
		return errors.New("begins with a byte order mark, which hides its first line from git; save it without")
	case !strings.HasSuffix(patch, "\n"):
		return errors.New("lacks its last newline, so it may have been cut short; end it with one")
	}
	s := scan{lines: strings.Split(strings.TrimSuffix(patch, "\n"), "\n")}
	for ; s.at < len(s.lines); s.at++ {
		if err := s.step(); err != nil {
			return fmt.Errorf("line %d: %w", s.at+1, err)
		}
	}
	switch {
	case s.files == 0:
		return errors.New("names no file; give a unified diff, as git diff prints it")
	case s.files > maxFiles:
		return fmt.Errorf("changes more than %d files; split it", maxFiles)
	}
	return nil
}

type scan struct {
	lines     []string
	at, files int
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
		s.files, s.hunk, s.announced = s.files+1, 0, true
		return checkHeader(line)
	case strings.HasPrefix(line, "--- ") && strings.HasPrefix(s.next(), "+++ "):
		if !s.announced {
			s.files++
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
		return errors.New("is a binary patch; only changes to text can be reviewed")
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
