package console

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/a-h/templ"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/escape"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/service/review"
)

func (v *visit) cursor() int64 {
	after, _ := strconv.ParseInt(v.FormValue("after"), 10, 64) // anything else is the first page
	return max(after, 0)
}

// after is the address of the next page.
func (v *visit) after(next int64) string {
	query := v.URL.Query()
	query.Set("after", strconv.FormatInt(next, 10))
	return v.URL.Path + "?" + query.Encode()
}

func (v *visit) audits() bool   { return kernel.Can(v.person, kernel.PermReadAll, kernel.Resource{}) }
func (v *visit) operates() bool { return kernel.Can(v.person, kernel.PermHalt, kernel.Resource{}) }

func (v *visit) canStop(run api.Run) bool {
	return kernel.Can(v.person, kernel.PermSetRunStatus, kernel.OwnedBy(run.Requestor))
}

func (c *Console) caseList(v *visit) (templ.Component, error) {
	found, next, err := c.Cases.List(v.Context(), v.person, "", v.cursor(), review.PageSize)
	return casesPage(v, found, next), err
}

func (c *Console) caseFile(v *visit) (templ.Component, error) {
	file, err := c.Cases.Get(v.Context(), v.person, v.PathValue("id"))
	if err != nil {
		return nil, err
	}
	versions, _, err := c.Cases.List(v.Context(), v.person, file.ID, 0, review.PageSize)
	return casePage(v, file, versions), err
}

func (c *Console) runList(v *visit) (templ.Component, error) {
	found, next, err := c.Runs.List(v.Context(), v.person, v.cursor(), review.PageSize)
	return runsPage(v, found, next), err
}

func (c *Console) run(v *visit) (templ.Component, error) {
	account, err := c.Runs.Get(v.Context(), v.person, v.PathValue("id"))
	return runPage(v, account), err
}

func (c *Console) steer(v *visit) (string, error) {
	steer := c.Runs.Stop
	if v.PostFormValue("do") == "resume" {
		steer = c.Runs.Resume
	}
	_, err := steer(v.Context(), v.person, v.PathValue("id"))
	return v.URL.RequestURI(), err
}

func (c *Console) grants(v *visit) (templ.Component, error) {
	roots, next, err := c.Review.Grants(v.Context(), v.person, v.FormValue("all") == "", v.cursor())
	return grantsPage(v, roots, next), err
}

func (c *Console) revoke(v *visit) (string, error) {
	_, err := c.Auth.RevokeGrant(v.Context(), v.person, escape.Text(v.PostFormValue("grant")))
	return v.URL.RequestURI(), err
}

// actions shows the policy of what a person may approve, and not the limits that others work under.
func (c *Console) actions(v *visit) (templ.Component, error) {
	current := c.Admitter.Releases().Active()
	all, err := text.GuaranteesOf(current)
	purview := kernel.ReadScopeOf(v.person, current)
	return actionsPage(v, current, slices.DeleteFunc(all, func(g text.Guarantees) bool { return !purview.CanReadPolicy(g.Name) })), err
}

func (c *Console) connectors(v *visit) (templ.Component, error) {
	all, err := c.Review.Connectors(v.Context(), v.person)
	if err != nil {
		return nil, err
	}
	destinations, err := c.Notify.Destinations(v.Context())
	return connectorsPage(v, all, destinations), err
}

// haltOn is the halt on a connector, or on everything, or nil.
func (v *visit) haltOn(connector string) *api.Halt {
	if n := slices.IndexFunc(v.halts, func(h api.Halt) bool { return h.Connector == connector }); n >= 0 {
		return &v.halts[n]
	}
	return nil
}

func (c *Console) halt(v *visit) (string, error) {
	note, err := v.note(maxHaltNote)
	if err != nil {
		return "", err
	}
	change := c.Admitter.Halt
	if v.PostFormValue("do") == "resume" {
		change = c.Admitter.Resume
	}
	request := api.HaltRequest{Connector: strings.TrimSuffix(v.PostFormValue("connector"), api.Everything), Note: note}
	if at := v.PostFormValue("at"); at != "" {
		request.At, err = time.Parse(time.RFC3339Nano, at)
	}
	if err != nil {
		return "", kernel.Invalidf("the time of the halt cannot be read")
	}
	_, err = change(v.Context(), v.person, request)
	return "/connectors", err
}
