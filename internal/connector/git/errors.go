package git

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strings"

	"github.com/doorsill/doorsill/internal/base/redact"
)

// gitError is the error of a git process that exited with a failure.
type gitError struct {
	stderr string
	status int
}

func (f *gitError) Error() string { return strings.TrimSpace(f.stderr) }

// causes maps the messages of git, curl and ssh, which contain addresses, to descriptions that agents may see. The
// first match is used.
var causes = []struct {
	stderr *regexp.Regexp
	cause  string
}{
	{regexp.MustCompile(`unknown option`), "git is too old; 2.31 or later is needed"},
	{regexp.MustCompile(`Could not resolve host`), "the host name does not resolve"},
	{regexp.MustCompile(`Connection refused|Failed to connect|connect to host`), "could not connect"},
	{regexp.MustCompile(`SSL certificate|certificate (verification|subject)`), "the remote's certificate failed verification"},
	{regexp.MustCompile(`Host key verification failed`), "the remote's host key is not in ssh.known_hosts"},
	{regexp.MustCompile(`Load key`), "ssh.key cannot be read; it may not have a passphrase"},
	{regexp.MustCompile(`ssh: (command )?not found`), "ssh is not installed"},
	{regexp.MustCompile(`could not read Username|Authentication failed|Permission denied \(|error: 40[13]`), "the remote does not allow this with the connector's credential"},
	{regexp.MustCompile(`error: 30\d`), "the remote answered with a redirect; give its new address as url"},
	{regexp.MustCompile(`dubious ownership`), "the repository belongs to another user; use an ssh url"},
	{regexp.MustCompile(`repository '.*' not found|does not appear to be a git repository|is this a git repository`), "there is no repository at that address, or the credential may not see it"},
	{regexp.MustCompile(`mismatched algorithms`), "the repository does not use SHA-1 ids"},
	{regexp.MustCompile(`error: [45]\d\d`), "the remote answered with an HTTP error"},
	{regexp.MustCompile(`unable to access|RPC failed|hung up|early EOF|unexpected disconnect|Could not read from remote`), "the connection to the remote ended before an answer"},
}

// cause returns a safe description of the error, or "" if it does not point to the remote or the settings.
func (f *gitError) cause() string {
	for _, c := range causes {
		if c.stderr.MatchString(f.stderr) {
			return c.cause
		}
	}
	return ""
}

// explain describes why a call got no answer, and reports whether the failure was local.
func (j *job) explain(err error) (detail string, local bool) {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "timed out", false
	case errors.Is(err, context.Canceled):
		return "cancelled", false
	case errors.Is(err, exec.ErrNotFound):
		return "git is not installed", true
	}
	j.log.Warn("git failed", "error", redact.New(j.secrets...).Text(err.Error()))
	f, exited := errors.AsType[*gitError](err)
	if exited && f.cause() != "" {
		return f.cause(), false
	}
	return "git failed; its error output is in Doorsill's log", !exited
}
