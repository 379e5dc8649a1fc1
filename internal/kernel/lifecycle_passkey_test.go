package kernel_test

import (
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/assure/softkey"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// authenticator returns the authenticator with this name, creating it on first use.
func (w *world) authenticator(name string) softkey.Authenticator {
	if _, made := w.authenticators[name]; !made {
		w.authenticators[name] = softkey.New("ES256")
	}
	return w.authenticators[name]
}

// listPasskeys sets the release's passkeys. Each name is PERSON, or PERSON/LABEL for an additional passkey.
func (w *world) listPasskeys(names []string) {
	people := canon.Object{}
	for _, name := range names {
		person, _, _ := strings.Cut(name, "/")
		lines, _ := people["person:"+person].([]any)
		people["person:"+person] = append(lines, w.authenticator(name).Line())
	}
	w.patch("passkeys", people)
}

// assertion signs an approval. The words after the person's name may be "by KEY", "for PERSON" and "at ORIGIN", or
// "again" to reuse the last assertion.
func (w *world) assertion(id string, more []string) *api.Assertion {
	said := map[string]string{"by": more[0], "for": more[0]}
	for n := 1; n+1 < len(more); n += 2 {
		said[more[n]] = more[n+1]
	}
	if more[len(more)-1] != "again" {
		a := w.authenticator(said["by"])
		if said["at"] != "" {
			a.Origin = said["at"]
		}
		w.asserted = a.Assert(must(w.PasskeyChallenge(w.t.Context(), api.Person{
			ID: "person:" + said["for"], Roles: admin.Roles,
		}, id)).Challenge)
	}
	return w.asserted
}
