package console

import (
	"cmp"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/service/auth"
)

const (
	sessionCookie = "session"
	pendingCookie = "signin"
)

func isHTTPS(r *http.Request) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
}

// cookieName includes the port, because servers on one host share cookies. The __Host- prefix prevents a sibling
// domain from setting the cookie.
func cookieName(r *http.Request, kind string) string {
	name := "doorsill-" + kind
	if _, port, err := net.SplitHostPort(r.Host); err == nil {
		name += "-" + port
	}
	if isHTTPS(r) {
		return "__Host-" + name
	}
	return name
}

func cookie(r *http.Request, kind string) string {
	if c, err := r.Cookie(cookieName(r, kind)); err == nil {
		return c.Value
	}
	return ""
}

// setCookie uses SameSite=Lax so that a link in a notification opens its page. That is safe because no GET request
// submits an answer.
func setCookie(w http.ResponseWriter, r *http.Request, kind, value string, expires time.Time) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName(r, kind), Value: value, Path: "/", Expires: expires,
		HttpOnly: true, Secure: isHTTPS(r), SameSite: http.SameSiteLaxMode,
	})
}

var (
	longAgo   = time.Unix(1, 0)
	localPath = regexp.MustCompile(`^/[a-z][\w./?&=%:+*~-]{0,498}$`)
)

// nextPath returns the path to open after signing in. It is never on another site.
func nextPath(r *http.Request) string { return cmp.Or(localPath.FindString(r.FormValue("next")), "/") }

func (c *Console) signInPage(w http.ResponseWriter, r *http.Request, refused error) {
	v := &request{Request: r, refusal: c.problem(refused)}
	issuers, err := c.services.Authenticator.SignInProviders(r.Context())
	if err == nil {
		err = render(r.Context(), w, v.refusal, signInPage(v, issuers))
	}
	if err != nil {
		c.renderError(w, v, err)
	}
}

// startSession sets the cookie of a new session and redirects to next, or shows err.
func (c *Console) startSession(w http.ResponseWriter, r *http.Request, s auth.Session, next string, err error) {
	if err != nil {
		c.signInPage(w, r, err)
		return
	}
	_ = c.services.Authenticator.SignOut(r.Context(), cookie(r, sessionCookie)) // if this fails, the old session still expires
	setCookie(w, r, sessionCookie, s.Token, s.Ends)
	http.Redirect(w, r, cmp.Or(next, "/"), http.StatusSeeOther)
}

func (c *Console) redeem(w http.ResponseWriter, r *http.Request) {
	pasted := strings.TrimSpace(r.PostFormValue("code"))
	_, code, isLink := strings.Cut(pasted, "#code=")
	if !isLink {
		code = pasted
	}
	s, err := c.services.Authenticator.RedeemCode(r.Context(), code)
	c.startSession(w, r, s, nextPath(r), err)
}

func (c *Console) beginSignIn(w http.ResponseWriter, r *http.Request) {
	provider, pending, err := c.services.Authenticator.BeginSignIn(r.Context(), r.FormValue("issuer"), nextPath(r))
	if err != nil {
		c.signInPage(w, r, err)
		return
	}
	setCookie(w, r, pendingCookie, pending, time.Now().Add(10*time.Minute))
	http.Redirect(w, r, provider, http.StatusSeeOther)
}

func (c *Console) finishSignIn(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, pendingCookie, "", longAgo)
	s, next, err := c.services.Authenticator.FinishSignIn(r.Context(), cookie(r, pendingCookie), r.URL.Query())
	c.startSession(w, r, s, next, err)
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	if err := c.services.Authenticator.SignOut(r.Context(), cookie(r, sessionCookie)); err != nil {
		c.renderError(w, &request{Request: r}, err)
		return
	}
	setCookie(w, r, sessionCookie, "", longAgo)
	http.Redirect(w, r, "/signin", http.StatusSeeOther)
}
