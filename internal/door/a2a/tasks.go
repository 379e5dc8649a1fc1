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

// named is the id of the task that a request is about.
func (c *call) named() (string, error) {
	var in struct {
		ID string `json:"id"`
	}
	err := c.params(&in)
	if err == nil && (in.ID == "" || !plainID.MatchString(in.ID)) {
		err = refuse(invalidParams, "give the task's id")
	}
	return in.ID, err
}

// open finds a task that has not ended.
func (c *call) open(ctx context.Context, id string) (engine.Task, error) {
	t, err := c.Task(ctx, c.grant, id)
	if err == nil && !unfinished(t) {
		err = refuse(unsupported, "%s has ended; GetTask says how", id)
	}
	return t, err
}

func (c *call) get(ctx context.Context) (any, error) {
	id, err := c.named()
	if err != nil {
		return nil, err
	}
	t, err := c.Task(ctx, c.grant, id)
	if err != nil {
		return nil, err
	}
	return c.view(t), nil
}

// cancel gives the task as it then is, which is canceled only if nothing was sent.
func (c *call) cancel(ctx context.Context) (any, error) {
	id, err := c.named()
	if err != nil {
		return nil, err
	}
	t, err := c.Task(ctx, c.grant, id)
	switch {
	case err != nil:
	case !unfinished(t):
		err = refuse(notCancelable, "%s has ended as %s", id, strings.ToLower(state(t)))
	case t.Intent.Action == "":
		err = refuse(notCancelable, "%s follows an intent that was proposed under other authority", id)
	default:
		_, err = c.CancelAsAgent(ctx, c.grant, t.Intent.ID)
	}
	if err != nil {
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
		return nil, refuse(invalidParams, "pageSize is from 1 to 100, status is such as %sWORKING, and contextId is that of a task", statePrefix)
	}
	all, err := c.ListTasks(ctx, c.grant, in.Context)
	all = slices.DeleteFunc(all, func(t engine.Task) bool {
		return wanted != "UNSPECIFIED" && wanted != state(t) || t.Since.Before(in.After)
	})
	place := func(t engine.Task) string { return t.Since.UTC().Format(stamp) + t.ID }
	slices.SortFunc(all, func(a, b engine.Task) int { return strings.Compare(place(b), place(a)) })
	total, page, next := len(all), []task{}, ""
	all = slices.DeleteFunc(all, func(t engine.Task) bool { return in.Token != "" && place(t) >= in.Token })
	if len(all) > in.Size {
		all, next = all[:in.Size], place(all[in.Size-1])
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
