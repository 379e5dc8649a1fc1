package openapi_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/cli/importer/openapi"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/testkit/giteatest"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) { giteatest.Main(m) }

const (
	version3 = "openapi: 3.1.0\ninfo: {title: Shop}\n"
	version2 = "swagger: 2.0\ninfo: {title: Shop}\n"
	allowAll = "\npolicy: [{name: all, actions: '*', then: allow}]\n"
)

// imported imports a description, and fails the test unless the result loads and has only drafts.
func imported(t testing.TB, description string, options openapi.Options) *openapi.Drafts {
	t.Helper()
	drafts := servertest.Must(openapi.Import(strings.NewReader(description), options))(t)
	loads(t, drafts)
	return drafts
}

func loads(t testing.TB, drafts *openapi.Drafts) {
	t.Helper()
	r := servertest.Must(release.Parse("drafts.yaml", drafts.Release, release.Options{Kinds: []*connector.Kind{http.Kind}, Lenient: true}))(t)
	defer r.Close()
	if len(r.Actions) > 0 || len(r.Drafts) != drafts.Count {
		t.Fatalf("%d actions and %d drafts, where %d drafts were counted", len(r.Actions), len(r.Drafts), drafts.Count)
	}
}

// at returns the value at a path in the drafts, as JSON. The keys of the path are separated by spaces.
func at(t testing.TB, drafts *openapi.Drafts, path string) string {
	t.Helper()
	var value any
	servertest.Check(t, yaml.Unmarshal(drafts.Release, &value))
	for key := range strings.FieldsSeq(path) {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return canon.Text(value)
}

// reviewed removes draft: true from the actions whose names match a pattern, and adds a rule that allows everything.
func reviewed(text []byte, names string) string {
	return regexp.MustCompile(`(?m)^(  (?:`+names+`):\n(?: +#.*\n)*)    draft: true\n`).ReplaceAllString(string(text), "$1") + allowAll
}

func propose(site *servertest.Site, action, args string, values ...any) api.Decision {
	return site.Propose(api.Proposal{Action: action, Args: fmt.Appendf(nil, args, values...)}, servertest.Patience)
}
