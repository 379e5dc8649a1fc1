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

func secure(r *http.Request) bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
}

// cookieName has the port, since two servers on one host share their cookies. The prefix keeps a sibling domain from setting it.
func cookieName(r *http.Request, kind string) string {
	name := "doorsill-" + kind
	if _, port, err := net.SplitHostPort(r.Host); err == nil {
		name += "-" + port
	}
	if secure(r) {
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

// setCookie is Lax, so that a link in a notification opens the page. No GET changes anything.
func setCookie(w http.ResponseWriter, r *http.Request, kind, value string, ends time.Time) {
	http.SetCookie(w, &http.Cookie{Name: cookieName(r, kind), Value: value, Path: "/", Expires: ends, HttpOnly: true, Secure: secure(r), SameSite: http.SameSiteLaxMode})
}

var (
	longAgo = time.Unix(1, 0)
	ownPath = regexp.MustCompile(`^/[a-z][\w./?&=%:+*~-]{0,498}$`)
)

// onward is where to go once signed in, which is never another site.
func onward(r *http.Request) string { return cmp.Or(ownPath.FindString(r.FormValue("next")), "/") }

func (c *Console) signInPage(w http.ResponseWriter, r *http.Request, refused error) {
	v := &visit{Request: r, refusal: c.problem(refused)}
	issuers, err := c.Authenticator.SignInProviders(r.Context())
	if err == nil {
		err = write(r.Context(), w, v.refusal, signInPage(v, issuers))
	}
	if err != nil {
		c.fail(w, v, err)
	}
}

func (c *Console) admit(w http.ResponseWriter, r *http.Request, s auth.Session, next string, err error) {
	if err != nil {
		c.signInPage(w, r, err)
		return
	}
	_ = c.Authenticator.SignOut(r.Context(), cookie(r, sessionCookie)) // the one that it replaces would end by itself
	setCookie(w, r, sessionCookie, s.Token, s.Ends)
	http.Redirect(w, r, cmp.Or(next, "/"), http.StatusSeeOther)
}

func (c *Console) redeem(w http.ResponseWriter, r *http.Request) {
	pasted := strings.TrimSpace(r.PostFormValue("code"))
	_, code, isLink := strings.Cut(pasted, "#code=")
	if !isLink {
		code = pasted
	}
	s, err := c.Authenticator.RedeemCode(r.Context(), code)
	c.admit(w, r, s, onward(r), err)
}

func (c *Console) beginSignIn(w http.ResponseWriter, r *http.Request) {
	provider, pending, err := c.Authenticator.BeginSignIn(r.Context(), r.FormValue("issuer"), onward(r))
	if err != nil {
		c.signInPage(w, r, err)
		return
	}
	setCookie(w, r, pendingCookie, pending, time.Now().Add(10*time.Minute))
	http.Redirect(w, r, provider, http.StatusSeeOther)
}

func (c *Console) finishSignIn(w http.ResponseWriter, r *http.Request) {
	setCookie(w, r, pendingCookie, "", longAgo)
	s, next, err := c.Authenticator.FinishSignIn(r.Context(), cookie(r, pendingCookie), r.URL.Query())
	c.admit(w, r, s, next, err)
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	if err := c.Authenticator.SignOut(r.Context(), cookie(r, sessionCookie)); err != nil {
		c.fail(w, &visit{Request: r}, err)
		return
	}
	setCookie(w, r, sessionCookie, "", longAgo)
	http.Redirect(w, r, "/signin", http.StatusSeeOther)
}
