package contract_test

import (
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/release/contract"
)

func normalize(t *testing.T, c *contract.Contract, args, requestor string) contract.Normalized {
	t.Helper()
	n, problems := c.Normalize(object(t, args), requestor)
	if problems != nil {
		t.Fatal(args, problems)
	}
	return n
}

func TestCanonicalNormalizesArguments(t *testing.T) {
	c := compile(t, execute+`
effect: reversible
readback: none
input: {required: [path, text], properties: {path: {type: string, maxLength: 20}, text: {type: string}, owner: {type: string}}}
canonical:
  path: path.within("/srv", args.path)
  owner: args.owner.lowerAscii()
resource: ["file:${{ args.path }}", "${{ args.?owner }}"]
`)
	first := normalize(t, c, `{"path": "a.txt", "text": "", "owner": "Ann"}`, "person:a")
	same(t, "the arguments", first.Args, nil, `{"owner":"ann","path":"/srv/a.txt","text":""}`)
	same(t, "the resources", first.Resources, nil, `["ann","file:/srv/a.txt"]`)
	for _, path := range []string{"./d/../a.txt", "/srv/a.txt"} {
		same(t, path, normalize(t, c, `{"owner": "ANN", "text": "", "path": "`+path+`"}`, "person:a").Consequence, nil, first.Consequence)
	}
	if other := normalize(t, c, `{"path": "a.txt", "text": "", "owner": "Ann"}`, "person:b"); other.Consequence == first.Consequence {
		t.Error("without an identity, two requestors share a consequence")
	}
	for path, want := range map[string]string{"../etc": "is not a path within /srv", strings.Repeat("a", 20): "args.path: maxLength"} {
		if _, problems := c.Normalize(object(t, `{"text": "", "path": "`+path+`"}`), "person:a"); len(problems) != 1 ||
			!strings.Contains(problems[0], want) {
			t.Errorf("%s gives %q", path, problems)
		}
	}
	located, problems := c.Locate(object(t, `{"path": "b"}`), "person:a")
	same(t, "a part of the arguments", []any{located.Resources, problems}, nil, `[["file:/srv/b"],[]]`)
}

func TestSharedConsequenceMatchesAcrossActions(t *testing.T) {
	action := func(kind, consequence string) *contract.Contract {
		return compile(t, execute+`
effect: irreversible
readback: none
input: {properties: {id: {type: `+kind+`}, part: {type: string}, sum: {format: money}}}
identity: ["${{ args.id }}", "${{ args.part }}"]
amount: ${{ args.sum }}
consequence: `+consequence)
	}
	pay := action("integer", "payment")
	first := normalize(t, pay, `{"id": 42, "part": "1", "sum": "5 GBP"}`, "person:a")
	same(t, "the amount", first.Amount, nil, "5.00 GBP")
	same(t, "under another name", normalize(t, action("string", "payment"), `{"id": "42", "part": "1", "sum": "6 GBP"}`,
		"person:b").Consequence, nil, first.Consequence)
	for _, other := range []contract.Normalized{
		normalize(t, action("integer", "refund"), `{"id": 42, "part": "1", "sum": "5 GBP"}`, "person:a"),
		normalize(t, pay, `{"id": 4, "part": "21", "sum": "5 GBP"}`, "person:a"),
	} {
		if other.Consequence == first.Consequence {
			t.Errorf("%v wrongly has the same consequence", other.Args)
		}
	}
	if _, problems := pay.Normalize(object(t, `{}`), "person:a"); len(problems) != 2 {
		t.Errorf("with neither an identity nor an amount: %q", problems)
	}
}

func TestRecoveryAndRepeatAfterDefaults(t *testing.T) {
	c := compile(t, blind)
	if want := (contract.Recovery{Attempts: 3, EscalateAfter: 15 * time.Minute, PendingFor: 24 * time.Hour, QueuedFor: 15 * time.Minute}); c.Recovery != want {
		t.Errorf("recovery is %+v", c.Recovery)
	}
	if named := compile(t, blind+"identity: ${{ args.id }}"); c.RepeatAfter != 10*time.Minute || named.RepeatAfter != contract.Forever {
		t.Errorf("repeat_after is %s, and %s with an identity", c.RepeatAfter, named.RepeatAfter)
	}
}
