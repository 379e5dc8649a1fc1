package api

// The identifiers used in a token exchange (RFC 8693).
const (
	TokenExchange = "urn:ietf:params:oauth:grant-type:token-exchange"
	AccessToken   = "urn:ietf:params:oauth:token-type:access_token"
	IDToken       = "urn:ietf:params:oauth:token-type:id_token"
	JWT           = "urn:ietf:params:oauth:token-type:jwt"
	// GrantDetail is the only supported type of authorization detail (RFC 9396).
	GrantDetail = "doorsill_grant"
)

// SVIDHeader is the HTTP header that carries a JWT SVID (a SPIFFE workload identity) in addition to a grant's token.
const SVIDHeader = "Doorsill-Svid"

// AuthorizationDetail holds the terms of a grant in the request and the reply of a token exchange.
type AuthorizationDetail struct {
	Type string `json:"type" enum:"doorsill_grant"`
	Terms
	TTL Duration `json:"ttl,omitzero"`
}

// Exchanged is the reply to a token exchange.
type Exchanged struct {
	AccessToken     string `json:"access_token"`
	IssuedTokenType string `json:"issued_token_type"`
	// TokenType is DPoP if the token is bound to a key, and otherwise Bearer.
	TokenType string                `json:"token_type"`
	ExpiresIn int64                 `json:"expires_in"`
	Grant     string                `json:"grant_id"`
	Details   []AuthorizationDetail `json:"authorization_details"`
}

// OAuthError is a refused token exchange, in the form of RFC 6749.
type OAuthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (e *OAuthError) Error() string { return e.Code + ": " + e.Description }

// The codes of an [OAuthError].
const (
	InvalidRequest         = "invalid_request"
	InvalidTarget          = "invalid_target"
	InvalidScope           = "invalid_scope"
	InvalidDetails         = "invalid_authorization_details"
	InvalidProof           = "invalid_dpop_proof"
	UnsupportedGrantType   = "unsupported_grant_type"
	TemporarilyUnavailable = "temporarily_unavailable"
)
