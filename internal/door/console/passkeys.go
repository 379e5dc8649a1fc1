package console

import (
	"github.com/a-h/templ"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/passkey"
)

// passkeyLine returns the line for doorsill.yaml that describes the submitted passkey, or "" if none was submitted.
// It stores nothing.
func passkeyLine(v *request) (string, error) {
	if v.Method != "POST" {
		return "", nil
	}
	line, err := passkey.Encode(v.PostFormValue("party"), v.PostFormValue("credential"), v.PostFormValue("key"))
	if err != nil {
		return "", kernel.Invalidf("%v", err)
	}
	return line, nil
}

func (c *Console) submitPasskey(v *request) (string, error) {
	_, err := passkeyLine(v)
	return "", err
}

func (c *Console) passkeys(v *request) (templ.Component, error) {
	line, _ := passkeyLine(v) // submitPasskey has reported any error
	return passkeysPage(v, c.engine.Releases().Active().Passkeys[v.person.ID], line), nil
}
