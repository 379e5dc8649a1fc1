package api

// Challenge is what a person's passkey must sign to approve an intent with its current digest.
type Challenge struct {
	Challenge      string              `json:"challenge" doc:"In base64url. It is valid for one approval."`
	RelyingParties map[string][]string `json:"relying_parties" doc:"The ids of this person's credentials, by relying party."`
}

// Assertion is a passkey's WebAuthn response to a [Challenge]. Every field is base64url without padding.
type Assertion struct {
	Credential        string `json:"credential" maxLength:"1364"`
	AuthenticatorData string `json:"authenticator_data" maxLength:"342"`
	ClientData        string `json:"client_data" maxLength:"1366"`
	Signature         string `json:"signature" maxLength:"683"`
}
