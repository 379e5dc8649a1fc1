package a2a

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine"
)

// requestedTask returns the task whose id is in the request.
func (c *call) requestedTask(ctx context.Context) (t engine.Task, err error) {
	var in struct {
		ID string `json:"id"`
	}
	if err := c.params(&in); err != nil {
		return t, err
	}
	if in.ID == "" || !plainID.MatchString(in.ID) {
		return t, rpcErrorf(codeInvalidParams, "give the task's id")
	}
	return c.Engine.Task(ctx, c.grant, in.ID)
}

func errEnded(t engine.Task) error {
	return rpcErrorf(codeUnsupported, "%s has ended; call GetTask for its outcome", t.ID)
}

func (c *call) get(ctx context.Context) (any, error) {
	t, err := c.requestedTask(ctx)
	if err != nil {
		return nil, err
	}
	return c.view(t), nil
}

// cancel returns the task after the cancellation. Its state is CANCELED only if the change did not take effect.
func (c *call) cancel(ctx context.Context) (any, error) {
	t, err := c.requestedTask(ctx)
	switch {
	case err != nil:
		return nil, err
	case !unfinished(t):
		return nil, rpcErrorf(codeNotCancelable, "%s has ended as %s", t.ID, strings.ToLower(state(t)))
	case t.Intent.Action == "":
		return nil, rpcErrorf(codeNotCancelable, "%s follows an intent that was proposed under other authority", t.ID)
	}
	if _, err := c.Engine.CancelAsAgent(ctx, c.grant, t.Intent.ID); err != nil {
		return nil, err
	}
	return c.get(ctx)
}

func (c *call) list(ctx context.Context) (any, error) {
	in := struct {
		Context   string    `json:"contextId"`
		State     string    `json:"status"`
		Size      int       `json:"pageSize"`
		Token     string    `json:"pageToken"`
		After     time.Time `json:"statusTimestampAfter"`
		Artifacts bool      `json:"includeArtifacts"`
	}{Size: 50}
	if err := c.params(&in); err != nil {
		return nil, err
	}
	wanted, known := strings.CutPrefix(cmp.Or(in.State, statePrefix+"UNSPECIFIED"), statePrefix)
	if in.Size < 1 || in.Size > 100 || !known || !plainID.MatchString(in.Context) {
		return nil, rpcErrorf(codeInvalidParams,
			"pageSize must be from 1 to 100, status a state such as %sWORKING, and contextId a task's context", statePrefix)
	}
	all, err := c.Engine.ListTasks(ctx, c.grant, in.Context)
	all = slices.DeleteFunc(all, func(t engine.Task) bool {
		return wanted != "UNSPECIFIED" && wanted != state(t) || t.Since.Before(in.After)
	})
	sortKey := func(t engine.Task) string { return t.Since.UTC().Format(timeLayout) + t.ID }
	slices.SortFunc(all, func(a, b engine.Task) int { return strings.Compare(sortKey(b), sortKey(a)) })
	total, page, next := len(all), []task{}, ""
	all = slices.DeleteFunc(all, func(t engine.Task) bool { return in.Token != "" && sortKey(t) >= in.Token })
	if len(all) > in.Size {
		all, next = all[:in.Size], sortKey(all[in.Size-1])
	}
	for _, t := range all {
		v := c.view(t)
		if !in.Artifacts {
			v.Artifacts = nil
		}
		page = append(page, v)
	}
	return canon.Object{"tasks": page, "totalSize": total, "pageSize": in.Size, "nextPageToken": next}, err
}
