// Package command implements the kind of connector that runs a program in a bubblewrap sandbox, on a private copy of a
// folder called the workspace. The program never touches the workspace itself. Its changes are read from the copy after
// it has ended, and are written to the workspace only if the call asks for that. Start with job.do.
package command

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/connector"
)

// Kind is the command connector.
var Kind = &connector.Kind{
	Name:             "command",
	Fields:           []string{"run", "paths", "stdin", "patch", "revision", "write"},
	Result:           map[string]string{"ran": "bool", "written": "bool", "text": "string"},
	RejectsArguments: func(canon.Object) bool { return true },
	Open:             open,
	Secret:           isSecret,
	CheckCall:        checkCall,
	Embed:            embed,
	Escapes:          func(field string) bool { return field == "run" },
	CheckRequest: func(request canon.Object) error {
		_, err := readCall(request)
		return err
	},
}

// runner is an opened connector.
type runner struct {
	workspace workspace
	sandbox   sandbox
}

// refusal is an error that is reported as an answer which is not ok. The workspace is unchanged.
type refusal string

func (r refusal) Error() string { return string(r) }

// job is one call under way.
type job struct {
	*runner
	call
	body         canon.Object
	result       runResult
	ran, written bool
}

func (r *runner) Close() {}

func (r *runner) Do(ctx context.Context, request canon.Object) connector.Outcome {
	c, err := readCall(request)
	j := &job{runner: r, call: c, body: canon.Object{}}
	err = cmp.Or(err, deadline.Err(ctx))
	if err == nil {
		err = j.do(ctx)
	}
	return j.outcome(err)
}

func (j *job) do(ctx context.Context) error {
	if j.write && !j.workspace.writable {
		return errors.New("the workspace is not writable; set writable: true on the connector")
	}
	before, err := j.workspace.read(ctx)
	if err != nil {
		return fmt.Errorf("the workspace cannot be read: %w", err)
	}
	defer before.close()
	j.body["revision"] = before.revision()
	if j.revision != "" && j.revision != j.body["revision"] {
		return refusal("the workspace is no longer at the expected revision")
	}
	after := before
	if j.patch != "" {
		if after, err = j.applyPatch(ctx, before); err != nil {
			return err
		}
		defer after.close()
	}
	if j.argv != nil {
		j.result, err = j.sandbox.run(ctx, j.argv, j.stdin, after)
		j.ran = j.result.started
		if j.ran {
			j.body["stdout"], j.body["stderr"] = j.result.stdout, j.result.stderr
		}
		if err != nil {
			return err
		}
		defer j.result.copy.Close()
		j.body["exit_code"] = canon.Int(int64(j.result.code))
		if after, err = j.workspace.scan(ctx, j.result.copy); err != nil {
			return cmp.Or[error](ctx.Err(), refusal("the files that the command wrote cannot be read: "+err.Error()))
		}
	}
	if after == before {
		return nil
	}
	j.body["changed"], j.body["change"] = diffTrees(before, after, j.sandbox.maxOutput)
	if !j.write || j.result.code != 0 {
		return nil
	}
	if err := j.workspace.write(ctx, before, after, func() { j.written = true }); err != nil {
		return err
	}
	j.body["new_revision"] = after.revision()
	return nil
}

// applyPatch returns a copy of the tree with the patch applied. Git runs in a separate sandbox, without the command's
// mounts, environment or network.
func (j *job) applyPatch(ctx context.Context, before *tree) (*tree, error) {
	j.body["patch_digest"] = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(j.patch)))
	git := defaultSandbox
	git.mounts, git.scratch, git.memory = []string{"/usr"}, j.sandbox.scratch, j.sandbox.memory
	result, err := git.run(ctx, []string{"git", "apply", "--whitespace=nowarn"}, j.parsedPatch.Text, before)
	if err != nil {
		return nil, fmt.Errorf("cannot run git from /usr to apply the patch: %w", err)
	}
	after, err := j.workspace.scan(ctx, result.copy)
	switch {
	case ctx.Err() != nil:
		err = ctx.Err()
	case result.code != 0:
		err = refusal("the patch does not apply: " + git.tail(result.stderr))
	case err != nil:
		err = refusal("the patch does not apply: " + err.Error())
	case after.skipped != "":
		err = refusal(fmt.Sprintf("the patch makes %q, which the connector excludes", after.skipped))
	default:
		return after, nil
	}
	_ = result.copy.Close()
	return nil, err
}

func (j *job) outcome(err error) connector.Outcome {
	o := connector.Outcome{Delivery: connector.Answered, Detail: "done", Result: canon.Object{
		"ok": err == nil && j.result.code == 0, "body": j.body, "ran": j.ran, "written": j.written, "text": "",
	}}
	if j.ran {
		o.Detail = fmt.Sprint("exit code ", j.result.code)
	}
	if j.result.code != 0 {
		o.Result["text"] = j.sandbox.tail(j.result.stdout + j.result.stderr)
	}
	if err == nil {
		return o
	}
	o.Detail = err.Error()
	if _, refused := errors.AsType[refusal](err); refused {
		j.body["problem"] = o.Detail
		return o
	}
	o.LocalFailure = true
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		o.Detail, o.LocalFailure = "timed out", false
	case errors.Is(err, context.Canceled):
		o.Detail = "interrupted"
	}
	if !j.ran && !j.written {
		return connector.Outcome{Delivery: connector.NotSent, Detail: o.Detail, LocalFailure: o.LocalFailure}
	}
	// A contract may accept partial output as success, but a write that was cut off must never count as one.
	o.Delivery, o.Partial = connector.Unanswered, !j.write
	j.body["problem"] = o.Detail
	return o
}
