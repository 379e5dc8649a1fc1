// Package git implements the kind of connector that reads a repository, and pushes a patch to it as one commit. It runs
// the git program on its own bare clone, the cache. That has no work tree, and no hook or program that the repository,
// the user or the system configures is ever run. Start with client.Do, and the table verbs in call.go.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

// New returns the git kind of connector. Git's error output, which agents must not see, goes to log, which may be nil.
func New(log *slog.Logger) *connector.Kind {
	caches := new(sync.Map)
	log = cmp.Or(log, slog.New(slog.DiscardHandler))
	return &connector.Kind{
		Name:             "git",
		Fields:           canon.Keys(verbs),
		Result:           map[string]string{"problem": "string", "text": "string"},
		RejectsArguments: func(canon.Object) bool { return true }, // a failure of the target is never reported as an answer
		NotFound:         func(result canon.Object) bool { return result["problem"] == "missing" },
		Open:             func(settings *yamlfile.Node) connector.Opened { return open(settings, caches, log) },
		Secret:           func(path, _ string) bool { return path == "password" || path == "ssh.key" || path == "tls.key" },
		CheckCall:        checkCall,
		CheckRequest: func(request canon.Object) error {
			_, _, err := readCall(request)
			return err
		},
	}
}

// client is an opened connector.
type client struct {
	remote
	maxReply int
	log      *slog.Logger
	cache    *cache
	holding  atomic.Bool
}

// These are the values of result.problem.
const (
	invalid  = "invalid"
	missing  = "missing"
	tooLarge = "too_large"
	moved    = "moved"
	rejected = "rejected"
)

// refusal is an error that is reported as an answer which is not ok. It proves that nothing was changed.
type refusal struct{ problem, detail, text string }

func (r refusal) Error() string { return r.detail }

func refuse(problem, format string, args ...any) error {
	return refusal{problem: problem, detail: fmt.Sprintf(format, args...)}
}

func (c *client) Do(ctx context.Context, request canon.Object) connector.Outcome {
	verb, call, err := readCall(request)
	if err != nil {
		return connector.UnsentLocally(err.Error())
	}
	c.retainCache()
	j := &job{client: c, ctx: ctx}
	body, err := j.do(verb, call)
	if err == nil && len(canon.Bytes(body)) > c.maxReply && !j.sent {
		err = errTooLarge
	}
	r, refused := errors.AsType[refusal](err)
	if err == nil || refused {
		result := canon.Object{"ok": !refused, "body": nil, "problem": r.problem, "text": r.text}
		if !refused {
			result["body"] = body
		}
		return connector.Outcome{Delivery: connector.Answered, Detail: cmp.Or(r.detail, "git answered"), Result: result}
	}
	outcome := connector.Outcome{Delivery: connector.NotSent}
	if j.sent {
		outcome.Delivery = connector.Unanswered
	}
	outcome.Detail, outcome.LocalFailure = j.explain(err)
	return outcome
}

// retainCache registers the client as a user of its cache, unless it already is one.
func (c *client) retainCache() {
	wasHolding := c.holding.Swap(true)
	if !wasHolding {
		c.cache.holders.Add(1)
	}
}

func (c *client) Close() {
	wasHolding := c.holding.Swap(false)
	if !wasHolding {
		return
	}
	remaining := c.cache.holders.Add(-1)
	if remaining == 0 {
		c.cache.wipe(context.Background())
	}
}
