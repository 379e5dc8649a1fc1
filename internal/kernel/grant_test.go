package kernel_test

import (
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

func TestUnknownClassIsNeverCleared(t *testing.T) {
	pairs := [][2]string{{api.Restricted, "secret"}, {api.Restricted, ""}, {"secret", api.Public}, {"secret", "secret"}}
	for _, c := range pairs {
		g := kernel.Grant{Grant: api.Grant{Terms: api.Terms{Clearance: c[0]}}}
		if g.HasClearance(c[1]) {
			t.Errorf("the clearance %q covers the class %q", c[0], c[1])
		}
	}
}

func TestTermsThatWouldDisableALimitAreInvalid(t *testing.T) {
	for name, terms := range map[string]api.Terms{
		"an unknown clearance":       {Clearance: "secret"},
		"a negative depth":           {Depth: new(-1)},
		"a constraint on no actions": {Constraints: []api.Constraint{{Actions: []string{}, Arg: "rows", Max: "5"}}},
	} {
		if kernel.NormalizeTerms(&terms) == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestMissingGrantIsNotActive(t *testing.T) {
	var lost *kernel.Grant
	if reasons := lost.CheckActive(time.Now()); len(reasons) != 1 || reasons[0].Code != api.GrantRevoked {
		t.Errorf("got %v, want the reason %s", reasons, api.GrantRevoked)
	}
}
