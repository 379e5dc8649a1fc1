package console

import (
	"github.com/a-h/templ"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/passkey"
)

// spelled is the line for the release of the passkey that a form has brought, if any. It stores nothing.
func spelled(v *visit) (string, error) {
	if v.Method != "POST" {
		return "", nil
	}
	line, err := passkey.Encode(v.PostFormValue("party"), v.PostFormValue("credential"), v.PostFormValue("key"))
	if err != nil {
		return "", kernel.Invalidf("%v", err)
	}
	return line, nil
}

func (c *Console) spellPasskey(v *visit) (string, error) {
	_, err := spelled(v)
	return "", err
}

func (c *Console) passkeys(v *visit) (templ.Component, error) {
	line, _ := spelled(v) // its refusal is on the visit
	return passkeysPage(v, c.Admitter.Releases().Active().Passkeys[v.person.ID], line), nil
}
