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

func (v *request) cursor() int64 {
	after, _ := strconv.ParseInt(v.FormValue("after"), 10, 64) // an invalid cursor means the first page
	return max(after, 0)
}

// pageURL returns the current URL with another cursor.
func (v *request) pageURL(next int64) string {
	query := v.URL.Query()
	query.Set("after", strconv.FormatInt(next, 10))
	return v.URL.Path + "?" + query.Encode()
}

func (v *request) canReadAll() bool {
	return kernel.Can(v.person, kernel.PermReadAll, kernel.Resource{})
}
func (v *request) canHalt() bool { return kernel.Can(v.person, kernel.PermHalt, kernel.Resource{}) }

func (v *request) canStop(run api.Run) bool {
	return kernel.Can(v.person, kernel.PermSetRunStatus, kernel.OwnedBy(run.Requestor))
}

func (c *Console) caseList(v *request) (templ.Component, error) {
	found, next, err := c.services.Cases.List(v.Context(), v.person, "", v.cursor(), review.PageSize)
	return casesPage(v, found, next), err
}

func (c *Console) caseDetails(v *request) (templ.Component, error) {
	file, err := c.services.Cases.Get(v.Context(), v.person, v.PathValue("id"))
	if err != nil {
		return nil, err
	}
	versions, _, err := c.services.Cases.List(v.Context(), v.person, file.ID, 0, review.PageSize)
	return casePage(v, file, versions), err
}

func (c *Console) runList(v *request) (templ.Component, error) {
	found, next, err := c.services.Runs.List(v.Context(), v.person, v.cursor(), review.PageSize)
	return runsPage(v, found, next), err
}

func (c *Console) run(v *request) (templ.Component, error) {
	account, err := c.services.Runs.Get(v.Context(), v.person, v.PathValue("id"))
	return runPage(v, account), err
}

func (c *Console) setRunStatus(v *request) (string, error) {
	setStatus := c.services.Runs.Stop
	if v.PostFormValue("do") == "resume" {
		setStatus = c.services.Runs.Resume
	}
	_, err := setStatus(v.Context(), v.person, v.PathValue("id"))
	return v.URL.RequestURI(), err
}

func (c *Console) grants(v *request) (templ.Component, error) {
	roots, next, err := c.services.Review.Grants(v.Context(), v.person, v.FormValue("all") == "", v.cursor())
	return grantsPage(v, roots, next), err
}

func (c *Console) revoke(v *request) (string, error) {
	_, err := c.services.Auth.RevokeGrant(v.Context(), v.person, escape.Text(v.PostFormValue("grant")))
	return v.URL.RequestURI(), err
}

// actions lists only the actions whose policy the person may read.
func (c *Console) actions(v *request) (templ.Component, error) {
	current := c.engine.Releases().Active()
	all, err := text.GuaranteesOf(current)
	scope := kernel.ReadScopeOf(v.person, current)
	readable := slices.DeleteFunc(all, func(g text.Guarantees) bool { return !scope.CanReadPolicy(g.Name) })
	return actionsPage(v, current, readable), err
}

func (c *Console) connectors(v *request) (templ.Component, error) {
	all, err := c.services.Review.Connectors(v.person)
	if err != nil {
		return nil, err
	}
	destinations, err := c.services.Notify.Destinations(v.Context())
	return connectorsPage(v, all, destinations), err
}

// haltOn returns the halt on a connector, or nil. Pass api.Everything for the global halt.
func (v *request) haltOn(connector string) *api.Halt {
	if n := slices.IndexFunc(v.halts, func(h api.Halt) bool { return h.Connector == connector }); n >= 0 {
		return &v.halts[n]
	}
	return nil
}

func (c *Console) halt(v *request) (string, error) {
	note, err := v.note(maxHaltNote)
	if err != nil {
		return "", err
	}
	change := c.engine.Halt
	if v.PostFormValue("do") == "resume" {
		change = c.engine.Resume
	}
	haltRequest := api.HaltRequest{Connector: strings.TrimSuffix(v.PostFormValue("connector"), api.Everything), Note: note}
	if at := v.PostFormValue("at"); at != "" {
		haltRequest.At, err = time.Parse(time.RFC3339Nano, at)
		if err != nil {
			return "", kernel.Invalidf("the time of the halt cannot be read")
		}
	}
	_, err = change(v.Context(), v.person, haltRequest)
	return "/connectors", err
}
