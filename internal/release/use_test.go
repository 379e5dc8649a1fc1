package release_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/packs"
)

const twoSystems = `version: 1
connectors:
  live: {http: {url: "https://live.example.com"}}
  stripe: {http: {url: "https://test.example.com"}}
  courier: {external: {}}
`

func TestUsedPackHasSameDigestAsItsCopy(t *testing.T) {
	for _, p := range packs.All() {
		head, _, _ := strings.Cut(string(p.Text), "\nactions:")
		if used, copied := load(t, head+"\nuse: "+p.ID), load(t, string(p.Text)); used.Digest != copied.Digest || len(used.Actions) == 0 {
			t.Errorf("%s has the digest %s, and its copy %s", p.ID, used.Digest, copied.Digest)
		}
		byHand := regexp.MustCompile(`(?m)(^  |action: |consequence: |after: \[?)`+p.Name+`\.`).
			ReplaceAllString(string(p.Text), "${1}ours.")
		rename := strings.NewReplacer("connector: "+p.Name, "connector: mine", "\n  "+p.Name+":", "\n  mine:").Replace
		used := load(t, rename(head)+"\nuse: {pack: "+p.ID+", connector: mine, as: ours}")
		if copied := load(t, rename(byHand)); used.Digest != copied.Digest {
			t.Errorf("under other names, %s brings %v, which differ from its copy's %v",
				p.ID, canon.Keys(used.Actions), canon.Keys(copied.Actions))
		}
		if stored, err := release.Restore(used.Source, lenient); err != nil || stored.Digest != used.Digest {
			t.Errorf("%s is stored as another release: %v", p.ID, err)
		}
	}
}

func TestOnePackServesTwoSystems(t *testing.T) {
	r := load(t, twoSystems+`use: [{pack: stripe@1, actions: stripe.charge.*}, {pack: stripe@1, connector: live, as: live, actions: [live.refund.create]}]`)
	var got []string
	for _, name := range canon.Keys(r.Actions) {
		got = append(got, fmt.Sprint(name, r.Actions[name].Connectors))
	}
	if want := "[live.refund.create[live] stripe.charge.get[stripe] stripe.charge.list[stripe]]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestUseAfterAppliesToPackActions(t *testing.T) {
	const use = twoSystems + "use:\n  - {pack: stripe@1, actions: stripe.charge.get}\n  - {pack: stripe@1, actions: stripe.refund.create, after: %s}"
	r := load(t, fmt.Sprintf(use, "stripe.charge.get"))
	if got := fmt.Sprint(r.Actions["stripe.charge.get"].After, r.Actions["stripe.refund.create"].After); got != "[] [stripe.charge.get]" {
		t.Errorf("they come after %s", got)
	}
	if faults := faultsOf(t, fmt.Sprintf(use, "[stripe.charge.gte]")); len(faults) != 1 || faults[0].Line != 8 {
		t.Errorf("an action that does not exist gives %v", faults)
	}
}

func TestInvalidUseGivesOneErrorAtItsLine(t *testing.T) {
	for use, want := range map[string]string{
		"stripe":                               "write stripe@1",
		"strpe@1":                              `did you mean "stripe@1"`,
		"stripe@99":                            `no pack "stripe@99"`,
		"{connector: live}":                    "name a pack",
		"7":                                    "must be text",
		"temporal@1":                           "needs a connector named temporal, of the kind http",
		"{pack: stripe@1, connector: courier}": "needs a connector named courier, of the kind http",
		"{pack: stripe@1, as: 'a b'}":          "a name must start with a letter",
		"{pack: stripe@1, actions: []}":        "is empty",
		"{pack: stripe@1, actions: refund}":    "choose from stripe.charge.list",
		"{pack: stripe@1, conector: live}":     `did you mean "connector"`,
	} {
		if faults := faultsOf(t, twoSystems+"use:\n  - "+use); len(faults) != 1 || faults[0].Line != 7 ||
			!strings.Contains(faults[0].Message, want) {
			t.Errorf("%s gives %v, want %s", use, faults, want)
		}
	}
	if faults := faultsOf(t, twoSystems+"use:\n  - stripe@1\n  - stripe@1"); len(faults) == 0 ||
		!strings.Contains(faults[0].String(), ":8: actions.stripe.charge.get: is already defined") {
		t.Errorf("a pack that is used twice gives %v", faults)
	}
}
