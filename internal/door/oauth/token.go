package oauth

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/auth"
)

// token is the token endpoint of RFC 8693.
func (o routes[P]) token(w http.ResponseWriter, r *http.Request, err error) {
	var made api.Exchanged
	if err == nil {
		made, err = o.exchange(r)
	}
	if err == nil {
		reply(w, http.StatusOK, made)
		return
	}
	refusal, is := errors.AsType[*api.OAuthError](err)
	status := http.StatusBadRequest
	if !is {
		problem, _ := errors.AsType[*api.Problem](o.Problem(err))
		status, refusal = problem.Status, &api.OAuthError{Code: api.InvalidRequest, Description: problem.Detail}
	}
	switch status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		refusal.Code = api.TemporarilyUnavailable
		w.Header().Set("Retry-After", "1")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	}
	reply(w, status, api.OAuthError{Code: refusal.Code, Description: strings.Map(describable, refusal.Description)})
}

// describable keeps to the characters that RFC 6749 allows in a description.
func describable(r rune) rune {
	switch {
	case r == '"':
		return '\''
	case r == '\\' || r < ' ' || r > '~':
		return '?'
	}
	return r
}

func refuse(code, format string, args ...any) error {
	return &api.OAuthError{Code: code, Description: fmt.Sprintf(format, args...)}
}

func (o routes[P]) exchange(r *http.Request) (made api.Exchanged, err error) {
	form, err := readForm(r)
	if err == nil {
		err = check(form)
	}
	if err != nil {
		return made, err
	}
	request := auth.ExchangeRequest{
		Subject: form.Get("subject_token"), Actor: form.Get("actor_token"), Targets: slices.Concat(form["resource"], form["audience"]), Credentials: door.Shown(r),
	}
	if request.Terms, err = o.terms(form.Get("authorization_details")); err != nil {
		return made, refuse(api.InvalidDetails, "%v", err)
	}
	grant, token, err := o.sentry.Exchange(r.Context(), request)
	if err != nil {
		return made, err
	}
	lasts := grant.ExpiresAt.Sub(grant.CreatedAt).Truncate(time.Second)
	made = api.Exchanged{
		AccessToken: token, IssuedTokenType: api.AccessToken, TokenType: "Bearer", ExpiresIn: int64(lasts / time.Second), Grant: grant.ID,
		Details: []api.AuthorizationDetail{{Type: api.GrantDetail, Terms: grant.Terms, TTL: api.Duration(lasts)}},
	}
	if grant.Key != "" {
		made.TokenType = "DPoP"
	}
	return made, nil
}

// readForm reads the body alone, since a token in a query ends up in logs. A parameter with no value is as good as absent.
func readForm(r *http.Request) (url.Values, error) {
	if r.Method != http.MethodPost {
		return nil, door.Problem(http.StatusMethodNotAllowed, "this takes POST")
	} else if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/x-www-form-urlencoded" || r.URL.RawQuery != "" {
		return nil, refuse(api.InvalidRequest, "send the parameters in the body, as application/x-www-form-urlencoded")
	}
	body, err := io.ReadAll(r.Body)
	form, unreadable := url.ParseQuery(string(body))
	if cmp.Or(err, unreadable) != nil {
		return nil, refuse(api.InvalidRequest, "the form cannot be read")
	}
	for name, values := range form {
		form[name] = slices.DeleteFunc(values, func(v string) bool { return v == "" })
		if len(form[name]) > 1 && name != "resource" && name != "audience" {
			return nil, refuse(api.InvalidRequest, "%.100s is given %d times; give it once", name, len(form[name]))
		}
	}
	return form, nil
}

func check(form url.Values) error {
	typed := func(name string) bool {
		return form.Get(name) != "" && slices.Contains([]string{api.AccessToken, api.IDToken, api.JWT}, form.Get(name+"_type"))
	}
	switch {
	case form.Get("grant_type") == "":
		return refuse(api.InvalidRequest, "grant_type is missing")
	case form.Get("grant_type") != api.TokenExchange:
		return refuse(api.UnsupportedGrantType, "the one grant_type here is %s", api.TokenExchange)
	case !typed("subject_token"):
		return refuse(api.InvalidRequest, "give subject_token, and subject_token_type as %s, or the same with id_token or jwt", api.AccessToken)
	case form.Get("actor_token")+form.Get("actor_token_type") != "" && !typed("actor_token"):
		return refuse(api.InvalidRequest, "give actor_token together with actor_token_type, as %s, or the same with id_token or access_token", api.JWT)
	case cmp.Or(form.Get("requested_token_type"), api.AccessToken) != api.AccessToken:
		return refuse(api.InvalidRequest, "the one requested_token_type here is %s", api.AccessToken)
	case form.Get("scope") != "": // ignoring it would give more than was asked for
		return refuse(api.InvalidScope, "a grant has no scopes; narrow it with authorization_details")
	}
	return nil
}

// terms reads authorization_details (RFC 9396). A grant has one set of terms, so there is one detail.
func (o routes[P]) terms(text string) (api.NewGrant, error) {
	if text == "" {
		return api.NewGrant{}, nil
	}
	value, _ := canon.Parse([]byte(text))
	var detail canon.Object
	if list, _ := value.([]any); len(list) == 1 {
		detail, _ = list[0].(canon.Object)
	}
	if detail["type"] != api.GrantDetail {
		return api.NewGrant{}, fmt.Errorf("it must be a JSON list of one object with the type %s", api.GrantDetail)
	}
	if _, named := detail["agent"]; !named { // elsewhere terms need one; here the tokens name it
		detail["agent"] = ""
	}
	read, err := o.detail(detail)
	return api.NewGrant{Terms: read.Terms, TTL: read.TTL}, err
}
