// Package console is the operator door for browsers: pages made on the server,
// with no outside asset. It translates forms into the same requests that the
// REST routes make, and holds no rule.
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

// Console serves the pages.
type Console struct {
	Admitter *engine.Engine
	Services
	// Problem gives an error as a person may see it: an [*api.Problem].
	Problem func(error) error

	mux *http.ServeMux
}

// visit is one request of a person who has signed in.
type visit struct {
	*http.Request
	person api.Person
	halts  []api.Halt
	// refusal is why what they have just posted was not done.
	refusal *api.Problem
}

// Open makes it ready to serve.
func (c Console) Open() *Console {
	c.mux = http.NewServeMux()
	c.page("/{$}", c.inbox, nil)
	c.page("/intents/{id}", c.intent, c.decide)
	c.page("/activity", c.activity, nil)
	c.page("/cases", c.caseList, nil)
	c.page("/cases/{id}", c.caseFile, nil)
	c.page("/runs", c.runList, nil)
	c.page("/runs/{id}", c.run, c.steer)
	c.page("/grants", c.grants, c.revoke)
	c.page("/actions", c.actions, nil)
	c.page("/connectors", c.connectors, c.halt)
	c.page("/overview", c.overview, nil)
	c.page("/passkeys", c.passkeys, c.spellPasskey)
	c.signedIn("GET /intents/{id}/receipts.jsonl", c.receipts)
	c.signedIn("GET /intents/{id}/envelope.json", c.envelope)
	c.mux.HandleFunc("GET /signin", func(w http.ResponseWriter, r *http.Request) { c.signInPage(w, r, nil) })
	c.mux.HandleFunc("POST /signin", c.redeem)
	c.mux.HandleFunc("GET /signin/start", c.beginSignIn)
	c.mux.HandleFunc("GET /signin/callback", c.finishSignIn)
	c.mux.HandleFunc("POST /signout", c.signOut)
	c.mux.Handle("GET /static/{file}", http.FileServerFS(static))
	return &c
}

// Takes reports whether a request is the console's: one of its own, or a browser's for a page that does not exist.
func (c *Console) Takes(r *http.Request) bool {
	_, pattern := c.mux.Handler(r)
	return pattern != "" || r.Header.Get("Sec-Fetch-Dest") == "document" && !strings.HasPrefix(r.URL.Path, "/v0/") && r.URL.Path != "/metrics"
}

var headers = map[string]string{
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
}

// Serve answers a request, or says why the door has refused it.
func (c *Console) Serve(w http.ResponseWriter, r *http.Request, refused error) {
	for name, value := range headers {
		w.Header().Set(name, value)
	}
	switch _, pattern := c.mux.Handler(r); {
	case refused != nil:
	case pattern == "", !utf8.ValidString(r.URL.Path), strings.ContainsRune(r.URL.Path, 0):
		refused = kernel.NotFoundf("there is no such page")
	case new(http.CrossOriginProtection).Check(r) != nil:
		refused = kernel.Forbiddenf("this form was sent from another site, so nothing was done")
	default:
		if err := r.ParseForm(); err != nil {
			refused = kernel.Invalidf("the form cannot be read: %v", err)
		}
	}
	if refused != nil {
		c.fail(w, &visit{Request: r}, refused)
		return
	}
	c.mux.ServeHTTP(w, r)
}

// signedIn adds a route for those who have signed in, and sends anyone else to do so.
func (c *Console) signedIn(pattern string, handle func(http.ResponseWriter, *visit) error) {
	c.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r}
		person, err := c.Authenticator.AuthenticateSession(r.Context(), cookie(r, sessionCookie))
		if denial, is := errors.AsType[*kernel.Denial](err); is && denial.Kind == kernel.Unauthenticated {
			door.SignedIn(r.Context(), "")
			http.Redirect(w, r, "/signin?"+url.Values{"next": {r.URL.RequestURI()}}.Encode(), http.StatusSeeOther)
			return
		}
		if err == nil {
			door.SignedIn(r.Context(), person.ID)
			v.person, err = *person, c.Admitter.Releases().Sync(r.Context())
		}
		if err == nil {
			err = handle(w, v)
		}
		if err != nil {
			c.fail(w, v, err)
		}
	})
}

// page adds a page, and what its forms do. Act says where to go next, or nothing to show
// the page at once. After a refusal the page is shown with that, and with what was typed.
func (c *Console) page(path string, show func(*visit) (templ.Component, error), act func(*visit) (next string, err error)) {
	showing := func(w http.ResponseWriter, v *visit) error {
		halts, err := c.Admitter.Halts(v.Context())
		if err != nil {
			return err
		}
		v.halts = halts.Halts
		page, err := show(v)
		if err != nil {
			return err
		}
		return write(v.Context(), w, v.refusal, page)
	}
	c.signedIn("GET "+path, showing)
	if act == nil {
		return
	}
	c.signedIn("POST "+path, func(w http.ResponseWriter, v *visit) error {
		next, err := act(v)
		v.refusal = c.problem(err)
		if err != nil || next == "" {
			return showing(w, v)
		}
		http.Redirect(w, v.Request, next, http.StatusSeeOther)
		return nil
	})
}

func (c *Console) problem(err error) *api.Problem {
	problem, _ := errors.AsType[*api.Problem](c.Problem(err))
	return problem
}

func (c *Console) fail(w http.ResponseWriter, v *visit, err error) {
	problem := c.problem(err)
	_ = write(v.Context(), w, problem, failurePage(v, problem)) // it holds nothing that could fail
}

// write sends a page whole or not at all, so that nobody decides on half of one.
func write(ctx context.Context, w http.ResponseWriter, problem *api.Problem, page templ.Component) error {
	var html bytes.Buffer
	if err := page.Render(ctx, &html); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if problem != nil {
		w.WriteHeader(problem.Status)
	}
	_, _ = html.WriteTo(w) // the browser has gone
	return nil
}
