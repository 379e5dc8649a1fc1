package text_test

import (
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

func TestPatchIsOmittedOnlyIfDiffIsEquivalent(t *testing.T) {
	const diff = "diff --git a/a b/a\nindex 3367afdbbf91..3e757656cf36 100644\n--- a/a\n+++ b/a\n@@ -1 +1 @@\n-old\n+new\n"
	shortIDs := strings.TrimSpace(strings.Replace(diff, "dbbf91..3e757656cf36", "d..3e75765", 1))
	for patch, want := range map[string]string{
		diff:     "7 lines, the same as review.diff",
		shortIDs: "7 lines, the same change as review.diff",
		strings.Replace(diff, "100644", "120000", 1): "120000",
		diff + "+more\n": "+more",
	} {
		r := text.DeduplicateReview(api.Review{
			Args: canon.Bytes(canon.Object{"patch": patch}), Request: canon.Bytes([]any{patch}),
			Facts: canon.Bytes(canon.Object{"diff": diff}), Notes: canon.Bytes(canon.Object{"diff": diff}),
		})
		for _, part := range [][2]string{{string(r.Args), want}, {string(r.Request), "the same as "},
			{string(r.Facts), "the same as review.diff"}, {string(r.Notes), "+new"}} {
			if !strings.Contains(part[0], part[1]) {
				t.Errorf("got %s, want %q in it", part[0], part[1])
			}
		}
	}
}
