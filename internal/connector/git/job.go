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

// job is one call at work.
type job struct {
	*client
	ctx context.Context
	// repository is the cache's folder, and dir the job's own within it.
	repository, dir string
	// sent says that a push may have left.
	sent bool
}

func (j *job) do(c call) (body canon.Object, err error) {
	if err := j.cache.jobs.Acquire(j.ctx, 1); err != nil {
		return nil, err
	}
	err = j.enter()
	if err == nil {
		body, err = verbs[c.verb].do(j, c)
	}
	_ = os.RemoveAll(j.dir)
	j.cache.jobs.Release(1)
	if f, failed := errors.AsType[*failure](err); failed && f.cause() == "" && !j.sent {
		j.cache.wipe(j.ctx) // the copy may be at fault, as when a killed fetch has left a lock
	}
	return body, err
}

// grace is how long git has to remove its locks once it is told to end.
const grace = time.Second

// command gives git nothing of this process's environment but the way to programs.
func (j *job) command(env []string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(j.ctx, "git", args...)
	cmd.Dir, cmd.WaitDelay = j.dir, grace
	cmd.Env = slices.Concat([]string{
		"PATH=" + os.Getenv("PATH"), "SYSTEMROOT=" + os.Getenv("SYSTEMROOT"), "HOME=" + j.dir, "LC_ALL=C",
		"GIT_DIR=" + j.repository, "GIT_CONFIG_NOSYSTEM=1", "GIT_ATTR_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
		"GIT_ALLOW_PROTOCOL=" + j.protocol, "GIT_NO_LAZY_FETCH=1", "GIT_NO_REPLACE_OBJECTS=1", "GIT_LITERAL_PATHSPECS=1",
	}, env)
	return cmd
}

// own has git keep what it writes in the job's folder.
func (j *job) own() []string {
	return []string{"GIT_OBJECT_DIRECTORY=" + filepath.Join(j.dir, "objects"), "GIT_INDEX_FILE=" + filepath.Join(j.dir, "index")}
}

// git runs a command that stays within the cache.
func (j *job) git(input string, args ...string) (string, error) {
	cmd := j.command(j.own(), args...)
	cmd.Stdin = strings.NewReader(input)
	return j.collect(cmd, cmd.Run)
}

// sshCommand reads no configuration, and asks no agent and no person.
const sshCommand = "ssh -F /dev/null -i keys/ssh.key -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes" +
	" -o StrictHostKeyChecking=yes -o UserKnownHostsFile=keys/ssh.known_hosts -o GlobalKnownHostsFile=/dev/null"

// reach runs a command that talks to the remote. Git does that through other programs, and
// none of them may outlive the call, or this process: a push would then land after its deadline.
func (j *job) reach(env []string, args ...string) (string, error) {
	keys := filepath.Join(j.dir, "keys")
	defer os.RemoveAll(keys)
	env = append(env, "GIT_SSH_COMMAND="+sshCommand, "GIT_SSH_VARIANT=ssh")
	for name, variable := range map[string]string{"tls.ca": "GIT_SSL_CAINFO", "tls.cert": "GIT_SSL_CERT", "tls.key": "GIT_SSL_KEY"} {
		if j.files[name] != "" {
			env = append(env, variable+"="+filepath.Join(keys, name))
		}
	}
	if j.files["tls.ca"] != "" {
		env = append(env, "GIT_SSL_CAPATH="+filepath.Join(j.dir, "objects")) // in place of the system's roots, none
	}
	if j.basic != "" {
		env = append(env, "CREDENTIAL=Authorization: Basic "+j.basic)
		args = append([]string{"--config-env=http.extraHeader=CREDENTIAL"}, args...)
	}
	if err := fill(keys, j.files); err != nil {
		return "", err
	}
	cmd := j.command(env, args...)
	cmd.Cancel = nil // the whole group is told instead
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

// serving is the program at the remote's end. For a folder it runs here, and reads
// that repository's configuration, so each setting that would run something is overruled.
func (j *job) serving(service string) string {
	if j.protocol != "file" {
		return "git-" + service
	}
	return "GIT_ALLOW_PROTOCOL=none git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c core.alternateRefsCommand=true" +
		" -c receive.denyCurrentBranch=refuse -c receive.autoGC=false " + service
}

var errTooLarge = refuse(tooLarge, "the answer is larger than max_reply")

// collect runs a command, and gives its output even if it fails.
func (j *job) collect(cmd *exec.Cmd, run func() error) (string, error) {
	stdout, stderr := &bounded{room: j.maxReply, strict: true}, &bounded{room: 8 * connector.MaxTargetText}
	cmd.Stdout, cmd.Stderr = stdout, stderr
	err := run()
	switch _, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil:
	case stdout.full && !j.sent:
		err = errTooLarge
	case exited && j.ctx.Err() == nil:
		err = &failure{stderr: stderr.text.String(), status: cmd.ProcessState.ExitCode()}
	default:
		err = cmp.Or(j.ctx.Err(), err)
	}
	return stdout.text.String(), err
}

// bounded keeps the beginning of an output. If it is strict, it then breaks the pipe, which ends the writer.
type bounded struct {
	text         bytes.Buffer
	room         int
	strict, full bool
}

func (b *bounded) Write(data []byte) (int, error) {
	kept, _ := b.text.Write(data[:min(len(data), b.room-b.text.Len())])
	b.full = kept < len(data)
	if b.full && b.strict {
		return kept, errTooLarge
	}
	return len(data), nil
}
