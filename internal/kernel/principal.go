package kernel

import (
	"strings"

	"github.com/doorsill/doorsill/internal/release/identity"
)

// SPIFFE starts the id of a principal that has an SVID.
const SPIFFE = identity.SPIFFE

// ValidatePrincipal checks that a field has the id of a principal of one of these kinds.
func ValidatePrincipal(field, id string, kinds ...string) error {
	for _, kind := range kinds {
		if name, is := strings.CutPrefix(id, kind); is && identity.IsValidName(name) {
			return nil
		}
	}
	return Invalidf("%s is %.60q; write %sNAME, in up to 200 ASCII characters without spaces", field, id, strings.Join(kinds, "NAME or "))
}

// ValidateRequestor checks the id of one whom an agent may act for.
func ValidateRequestor(id string) error {
	return ValidatePrincipal("requestor", id, "person:", "workload:", SPIFFE)
}
