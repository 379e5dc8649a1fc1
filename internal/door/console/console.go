// Package console serves the web interface at the operator door. Pages are rendered on the server and load nothing
// from other sites. Forms call the same services as the REST routes, and those services check permissions.
//
// Start at [New], which lists the routes. Handlers are in the .go files and markup is in the .templ files. After
// changing a .templ file, run go generate.
package console

//go:generate go run github.com/a-h/templ/cmd/templ@v0.3.1118 generate

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"unicode/utf8"

	"github.com/a-h/templ"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/cases"
	"github.com/doorsill/doorsill/internal/service/notify"
	"github.com/doorsill/doorsill/internal/service/record"
	"github.com/doorsill/doorsill/internal/service/review"
	"github.com/doorsill/doorsill/internal/service/runs"
)

//go:embed static
var static embed.FS

// Services are the services that the console calls, besides the engine.
type Services struct {
	Authenticator *auth.Authenticator
	Auth          *auth.Service
	Cases         *cases.Service
	Runs          *runs.Service
	Review        *review.Service
	Record        *record.Service
	Notify        *notify.Service
}

// Console serves the web interface.
type Console struct {
	engine    *engine.Engine
	services  Services
	toProblem func(error) error
	mux       *http.ServeMux
}

// request is an HTTP request, with what every page needs. person is empty until the caller is authenticated.
type request struct {
	*http.Request
	person api.Person
	halts  []api.Halt
	// refusal is shown at the top of the page. It says why the submitted form had no effect.
	refusal *api.Problem
}

// New returns a Console. toProblem must convert any error to an [*api.Problem] that is safe to show,
// and return nil for nil.
func New(e *engine.Engine, services Services, toProblem func(error) error) *Console {
	c := &Console{engine: e, services: services, toProblem: toProblem, mux: http.NewServeMux()}
	c.handlePage("/{$}", c.inbox, nil)
	c.handlePage("/intents/{id}", c.intent, c.decide)
	c.handlePage("/activity", c.activity, nil)
	c.handlePage("/cases", c.caseList, nil)
	c.handlePage("/cases/{id}", c.caseDetails, nil)
	c.handlePage("/runs", c.runList, nil)
	c.handlePage("/runs/{id}", c.run, c.setRunStatus)
	c.handlePage("/grants", c.grants, c.revoke)
	c.handlePage("/actions", c.actions, nil)
	c.handlePage("/connectors", c.connectors, c.halt)
	c.handlePage("/overview", c.overview, nil)
	c.handlePage("/passkeys", c.passkeys, c.submitPasskey)
	c.handleSignedIn("GET /intents/{id}/receipts.jsonl", c.receipts)
	c.handleSignedIn("GET /intents/{id}/envelope.json", c.envelope)
	c.mux.HandleFunc("GET /signin", func(w http.ResponseWriter, r *http.Request) { c.signInPage(w, r, nil) })
	c.mux.HandleFunc("POST /signin", c.redeem)
	c.mux.HandleFunc("GET /signin/start", c.beginSignIn)
	c.mux.HandleFunc("GET /signin/callback", c.finishSignIn)
	c.mux.HandleFunc("POST /signout", c.signOut)
	c.mux.Handle("GET /static/{file}", http.FileServerFS(static))
	return c
}

// Handles reports whether the console should serve a request. It serves its own routes, and the 404 page when a
// browser navigates to an unknown path.
func (c *Console) Handles(r *http.Request) bool {
	_, pattern := c.mux.Handler(r)
	isAPI := strings.HasPrefix(r.URL.Path, "/v0/") || r.URL.Path == "/metrics"
	return pattern != "" || r.Header.Get("Sec-Fetch-Dest") == "document" && !isAPI
}

var securityHeaders = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
}

// Serve handles a request. If the door has refused it, Serve shows that error instead.
func (c *Console) Serve(w http.ResponseWriter, r *http.Request, refused error) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	if refused == nil {
		refused = c.parseRequest(r)
	}
	if refused != nil {
		c.renderError(w, &request{Request: r}, refused)
		return
	}
	c.mux.ServeHTTP(w, r)
}

// parseRequest checks a request's path and origin, and parses its form.
func (c *Console) parseRequest(r *http.Request) error {
	_, pattern := c.mux.Handler(r)
	if pattern == "" || !utf8.ValidString(r.URL.Path) || strings.ContainsRune(r.URL.Path, 0) {
		return kernel.NotFoundf("there is no such page")
	}
	if new(http.CrossOriginProtection).Check(r) != nil { // cross-site request forgery (CSRF)
		return kernel.Forbiddenf("this form was sent from another site, so nothing was done")
	}
	if err := r.ParseForm(); err != nil {
		return kernel.Invalidf("the form cannot be read: %v", err)
	}
	return nil
}

// handleSignedIn adds a route that needs a session. Anyone without one is redirected to the sign-in page.
func (c *Console) handleSignedIn(pattern string, handle func(http.ResponseWriter, *request) error) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		v := &request{Request: r}
		person, err := c.services.Authenticator.AuthenticateSession(r.Context(), cookie(r, sessionCookie))
		if denial, ok := errors.AsType[*kernel.Denial](err); ok && denial.Kind == kernel.Unauthenticated {
			door.SetSessionOwner(r.Context(), "")
			http.Redirect(w, r, "/signin?"+url.Values{"next": {r.URL.RequestURI()}}.Encode(), http.StatusSeeOther)
			return
		}
		if err == nil {
			door.SetSessionOwner(r.Context(), person.ID)
			v.person = *person
			err = c.engine.Releases().Sync(r.Context())
		}
		if err == nil {
			err = handle(w, v)
		}
		if err != nil {
			c.renderError(w, v, err)
		}
	})
}

// handlePage adds a GET route that renders a page and, if submit is not nil, a POST route for its forms. submit
// returns the path to redirect to, or "" to render the page directly. If submit fails, the page is rendered with the
// error and with what the person typed.
func (c *Console) handlePage(path string, show func(*request) (templ.Component, error), submit func(*request) (next string, err error)) {
	renderPage := func(w http.ResponseWriter, v *request) error {
		halts, err := c.engine.Halts(v.Context())
		if err != nil {
			return err
		}
		v.halts = halts.Halts
		page, err := show(v)
		if err != nil {
			return err
		}
		return render(v.Context(), w, v.refusal, page)
	}
	c.handleSignedIn("GET "+path, renderPage)
	if submit == nil {
		return
	}
	c.handleSignedIn("POST "+path, func(w http.ResponseWriter, v *request) error {
		next, err := submit(v)
		v.refusal = c.problem(err)
		if err != nil || next == "" {
			return renderPage(w, v)
		}
		http.Redirect(w, v.Request, next, http.StatusSeeOther)
		return nil
	})
}

func (c *Console) problem(err error) *api.Problem {
	problem, _ := errors.AsType[*api.Problem](c.toProblem(err))
	return problem
}

func (c *Console) renderError(w http.ResponseWriter, v *request, err error) {
	problem := c.problem(err)
	_ = render(v.Context(), w, problem, failurePage(v, problem)) // this page has nothing that can fail to render
}

// render buffers the page and sends it only if it is complete, so that nobody approves from half a page.
func render(ctx context.Context, w http.ResponseWriter, problem *api.Problem, page templ.Component) error {
	var html bytes.Buffer
	if err := page.Render(ctx, &html); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if problem != nil {
		w.WriteHeader(problem.Status)
	}
	_, _ = html.WriteTo(w) // fails only if the browser has disconnected
	return nil
}
