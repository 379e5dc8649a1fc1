package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/procgroup"
)

// job is one call in progress.
type job struct {
	*client
	ctx context.Context
	// repository is the cache's folder, and dir the job's own within it.
	repository, dir string
	// sent is true once a push may have been sent.
	sent bool
}

func (j *job) do(v verb, c call) (body canon.Object, err error) {
	if err := j.cache.jobs.Acquire(j.ctx, 1); err != nil {
		return nil, err
	}
	err = j.prepare()
	if err == nil {
		body, err = v.do(j, c)
	}
	_ = os.RemoveAll(j.dir)
	j.cache.jobs.Release(1)
	if f, failed := errors.AsType[*gitError](err); failed && f.cause() == "" && !j.sent {
		j.cache.wipe(j.ctx) // the cache may be broken, as when a killed fetch has left a lock
	}
	return body, err
}

// gracePeriod is how long git has to remove its locks after SIGTERM.
const gracePeriod = time.Second

// command returns a git command that inherits nothing from our environment except PATH and SYSTEMROOT.
func (j *job) command(env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(j.ctx, "git", args...)
	cmd.Dir, cmd.WaitDelay = j.dir, gracePeriod
	cmd.Env = slices.Concat([]string{
		"PATH=" + os.Getenv("PATH"), "SYSTEMROOT=" + os.Getenv("SYSTEMROOT"), "HOME=" + j.dir, "LC_ALL=C",
		"GIT_DIR=" + j.repository, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_ALLOW_PROTOCOL=" + j.protocol, "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1", "GIT_LITERAL_PATHSPECS=1",
	}, env)
	return cmd
}

// isolationEnv returns the variables that make git write its objects and index in the job's folder.
func (j *job) isolationEnv() []string {
	return []string{"GIT_OBJECT_DIRECTORY=" + filepath.Join(j.dir, "objects"), "GIT_INDEX_FILE=" + filepath.Join(j.dir, "index")}
}

// git runs a command that does not contact the remote.
func (j *job) git(input string, args ...string) (string, error) {
	cmd := j.command(j.isolationEnv(), args...)
	cmd.Stdin = strings.NewReader(input)
	return j.collect(cmd, cmd.Run)
}

// sshCommand makes ssh read no configuration, use no agent and never prompt.
const sshCommand = "ssh -F /dev/null -i keys/ssh.key -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes" +
	" -o StrictHostKeyChecking=yes -o UserKnownHostsFile=keys/ssh.known_hosts -o GlobalKnownHostsFile=/dev/null"

// gitRemote runs a command that contacts the remote. Git does that through other programs, so it runs in a process
// group. None of them may outlive the call or this process, or a push could arrive after its deadline.
func (j *job) gitRemote(env []string, args ...string) (string, error) {
	keys := filepath.Join(j.dir, "keys")
	defer os.RemoveAll(keys)
	env = append(env, "GIT_SSH_COMMAND="+sshCommand, "GIT_SSH_VARIANT=ssh")
	for name, variable := range map[string]string{"tls.ca": "GIT_SSL_CAINFO", "tls.cert": "GIT_SSL_CERT", "tls.key": "GIT_SSL_KEY"} {
		if j.files[name] != "" {
			env = append(env, variable+"="+filepath.Join(keys, name))
		}
	}
	if j.files["tls.ca"] != "" {
		env = append(env, "GIT_SSL_CAPATH="+filepath.Join(j.dir, "objects")) // a folder with no certificates disables the system's roots
	}
	if j.basic != "" {
		env = append(env, "CREDENTIAL=Authorization: Basic "+j.basic)
		args = append([]string{"--config-env=http.extraHeader=CREDENTIAL"}, args...)
	}
	if err := writeFiles(keys, j.files); err != nil {
		return "", err
	}
	cmd := j.command(env, args...)
	cmd.Cancel = nil // the whole process group is terminated instead
	return j.collect(cmd, func() error {
		g, err := procgroup.Start(cmd, keys)
		if err != nil {
			return err
		}
		defer g.Kill()
		defer context.AfterFunc(j.ctx, g.Terminate)()
		return cmd.Wait()
	})
}

// serviceCommand returns the command that git runs at the remote's end. For a folder, that runs on this machine and
// reads the repository's configuration, so every setting that could run a program is overridden.
func (j *job) serviceCommand(service string) string {
	if j.protocol != "file" {
		return "git-" + service
	}
	return "GIT_ALLOW_PROTOCOL=none git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.alternateRefsCommand=true" +
		" -c receive.denyCurrentBranch=refuse -c receive.autoGC=false " + service
}

var errTooLarge = refuse(tooLarge, "the answer is larger than max_reply")

// collect runs a command, and returns its output even if it fails.
func (j *job) collect(cmd *exec.Cmd, run func() error) (string, error) {
	stdout := &limitedBuffer{limit: j.maxReply, strict: true}
	stderr := &limitedBuffer{limit: 8 * connector.MaxTargetText}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	err := run()
	switch _, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil:
	case stdout.full && !j.sent:
		err = errTooLarge
	case exited && j.ctx.Err() == nil:
		err = &gitError{stderr: stderr.text.String(), status: cmd.ProcessState.ExitCode()}
	default:
		err = cmp.Or(j.ctx.Err(), err)
	}
	return stdout.text.String(), err
}

// limitedBuffer keeps the first limit bytes of an output. If it is strict, it then returns an error, which breaks the
// pipe and ends the writer.
type limitedBuffer struct {
	text         bytes.Buffer
	limit        int
	strict, full bool
}

func (b *limitedBuffer) Write(data []byte) (int, error) {
	kept, _ := b.text.Write(data[:min(len(data), b.limit-b.text.Len())])
	b.full = kept < len(data)
	if b.full && b.strict {
		return kept, errTooLarge
	}
	return len(data), nil
}
