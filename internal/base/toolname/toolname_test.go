package toolname_test

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/internal/base/toolname"
)

func TestNamesAreShortStableAndDistinct(t *testing.T) {
	long := strings.Repeat("x", 89)
	want := map[string]string{
		"a_b": "a_b", "a.b": "a_b_3084a4", long + "1": long[:33] + "_54279d", long + "2": long[:33] + "_5b019c",
		"admin/list users": "admin_list_users", "9lives": "tool_9lives", "doorsill_follow": "tool_doorsill_follow", "taken": "taken_dca8a5",
	}
	wanted := map[string]string{}
	for name := range want {
		wanted[name] = name
	}
	if got := toolname.Assign(wanted, "taken"); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAnyNamesBecomeValidAndDistinct(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		wanted := rapid.MapOf(rapid.String(), rapid.OneOf(rapid.String(), rapid.StringMatching(`(doorsill)?[a._]{0,3}`))).Draw(t, "wanted")
		seen := map[string]bool{"a": true}
		names := toolname.Assign(wanted, "a")
		for key := range wanted {
			if !toolname.Valid(names[key]) || seen[names[key]] {
				t.Fatalf("%q got %q", key, names[key])
			}
			seen[names[key]] = true
		}
	})
}
