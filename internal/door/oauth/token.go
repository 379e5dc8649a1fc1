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

// token serves the token exchange endpoint (RFC 8693). err is the door's refusal of the request, if any.
func (o routes[P]) token(w http.ResponseWriter, r *http.Request, err error) {
	var response api.Exchanged
	if err == nil {
		response, err = o.exchange(r)
	}
	if err == nil {
		writeJSON(w, http.StatusOK, response)
		return
	}
	refusal, ok := errors.AsType[*api.OAuthError](err)
	status := http.StatusBadRequest
	if !ok {
		problem, _ := errors.AsType[*api.Problem](o.door.PublicError(err))
		status = problem.Status
		refusal = &api.OAuthError{Code: api.InvalidRequest, Description: problem.Detail}
	}
	switch status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		refusal.Code = api.TemporarilyUnavailable
		w.Header().Set("Retry-After", "1")
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	}
	writeJSON(w, status, api.OAuthError{Code: refusal.Code, Description: strings.Map(descriptionRune, refusal.Description)})
}

// descriptionRune replaces the characters that RFC 6749 forbids in an error description.
func descriptionRune(r rune) rune {
	switch {
	case r == '"':
		return '\''
	case r == '\\' || r < ' ' || r > '~':
		return '?'
	}
	return r
}

func oauthErrorf(code, format string, args ...any) error {
	return &api.OAuthError{Code: code, Description: fmt.Sprintf(format, args...)}
}

func (o routes[P]) exchange(r *http.Request) (response api.Exchanged, err error) {
	form, err := readForm(r)
	if err != nil {
		return response, err
	}
	if err := validateForm(form); err != nil {
		return response, err
	}
	terms, err := o.parseTerms(form.Get("authorization_details"))
	if err != nil {
		return response, oauthErrorf(api.InvalidDetails, "%v", err)
	}
	request := auth.ExchangeRequest{
		Subject:     form.Get("subject_token"),
		Actor:       form.Get("actor_token"),
		Targets:     slices.Concat(form["resource"], form["audience"]),
		Terms:       terms,
		Credentials: door.Credentials(r),
	}
	grant, token, err := o.authenticator.Exchange(r.Context(), request)
	if err != nil {
		return response, err
	}
	ttl := grant.ExpiresAt.Sub(grant.CreatedAt).Truncate(time.Second)
	response = api.Exchanged{
		AccessToken: token, IssuedTokenType: api.AccessToken, TokenType: "Bearer", ExpiresIn: int64(ttl / time.Second), Grant: grant.ID,
		Details: []api.AuthorizationDetail{{Type: api.GrantDetail, Terms: grant.Terms, TTL: api.Duration(ttl)}},
	}
	if grant.Key != "" {
		response.TokenType = "DPoP"
	}
	return response, nil
}

// readForm accepts parameters only in the body, because a token in a query ends up in logs. It treats an empty
// parameter as absent.
func readForm(r *http.Request) (url.Values, error) {
	if r.Method != http.MethodPost {
		return nil, door.Problem(http.StatusMethodNotAllowed, "this route takes only POST")
	}
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if mediaType != "application/x-www-form-urlencoded" || r.URL.RawQuery != "" {
		return nil, oauthErrorf(api.InvalidRequest, "send the parameters in the body, as application/x-www-form-urlencoded")
	}
	body, err := io.ReadAll(r.Body)
	form, parseErr := url.ParseQuery(string(body))
	if cmp.Or(err, parseErr) != nil {
		return nil, oauthErrorf(api.InvalidRequest, "the form cannot be read")
	}
	for name, values := range form {
		form[name] = slices.DeleteFunc(values, func(v string) bool { return v == "" })
		if len(form[name]) > 1 && name != "resource" && name != "audience" {
			return nil, oauthErrorf(api.InvalidRequest, "%.100s is given %d times; give it once", name, len(form[name]))
		}
	}
	return form, nil
}

func validateForm(form url.Values) error {
	hasToken := func(name string) bool {
		return form.Get(name) != "" && slices.Contains([]string{api.AccessToken, api.IDToken, api.JWT}, form.Get(name+"_type"))
	}
	switch {
	case form.Get("grant_type") == "":
		return oauthErrorf(api.InvalidRequest, "grant_type is missing")
	case form.Get("grant_type") != api.TokenExchange:
		return oauthErrorf(api.UnsupportedGrantType, "the only supported grant_type is %s", api.TokenExchange)
	case !hasToken("subject_token"):
		return oauthErrorf(api.InvalidRequest,
			"give subject_token, and subject_token_type as %s, or the same with id_token or jwt", api.AccessToken)
	case form.Get("actor_token")+form.Get("actor_token_type") != "" && !hasToken("actor_token"):
		return oauthErrorf(api.InvalidRequest,
			"give actor_token together with actor_token_type, as %s, or the same with id_token or access_token", api.JWT)
	case cmp.Or(form.Get("requested_token_type"), api.AccessToken) != api.AccessToken:
		return oauthErrorf(api.InvalidRequest, "the only supported requested_token_type is %s", api.AccessToken)
	case form.Get("scope") != "": // ignoring it would grant more than was requested
		return oauthErrorf(api.InvalidScope, "a grant has no scopes; narrow it with authorization_details")
	}
	return nil
}

// parseTerms parses authorization_details (RFC 9396). A grant has one set of terms, so there must be exactly one
// detail.
func (o routes[P]) parseTerms(text string) (api.NewGrant, error) {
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
	if _, named := detail["agent"]; !named { // the schema requires it, but here the tokens identify the agent
		detail["agent"] = ""
	}
	decoded, err := o.decodeDetail(detail)
	return api.NewGrant{Terms: decoded.Terms, TTL: decoded.TTL}, err
}
