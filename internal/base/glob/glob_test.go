package glob_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/internal/base/glob"
)

func TestOnlyTheStarIsSpecial(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern := rapid.StringMatching(`[ab*]{0,5}[.?/]?\*?`).Draw(t, "pattern")
		same := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		for _, name := range rapid.SliceOfN(rapid.StringMatching(`[ab]{0,4}[.?/]?`), 30, 30).Draw(t, "names") {
			if got := glob.Match(pattern, name); got != same.MatchString(name) {
				t.Fatalf("Match(%q, %q) = %v", pattern, name, got)
			}
		}
	})
}
