package api

// Challenge is what one person's passkey must sign in order to approve one intent as it stands.
type Challenge struct {
	Challenge      string              `json:"challenge" doc:"In base64url. It is good for one approval."`
	RelyingParties map[string][]string `json:"relying_parties" doc:"The ids of this person's credentials, by relying party."`
}

// Assertion is a passkey's answer to a [Challenge], as WebAuthn gives it. All of it is base64url without padding.
type Assertion struct {
	Credential        string `json:"credential" maxLength:"1364"`
	AuthenticatorData string `json:"authenticator_data" maxLength:"342"`
	ClientData        string `json:"client_data" maxLength:"1366"`
	Signature         string `json:"signature" maxLength:"683"`
}
