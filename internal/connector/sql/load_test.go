package sql_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var options = release.Options{Kinds: []*connector.Kind{kind}, Environ: []string{"HOST=db.example.com", "PASSWORD=open/sesame", "URL=postgres://app:open%2Fsesame@db.example.com/shop"}}

func parse(settings, more string) (*release.Release, error) {
	return release.Parse("/etc/shop/doorsill.yaml", []byte("version: 1\nconnectors:\n  db:\n    sql: {"+settings+"}\n"+more), options)
}

// action loads a release whose one action makes this call.
func action(call string) (*release.Release, error) {
	effect := "effect: irreversible\n    readback: none"
	if call, is := strings.CutPrefix(call, "read "); is {
		return actionWith("effect: read", call)
	}
	return actionWith(effect, call)
}

func actionWith(effect, call string) (*release.Release, error) {
	return parse(`url: "sqlite:shop.db"`, `policy: [{name: all, actions: act, then: allow}]
actions:
  act:
    `+effect+`
    input: {properties: {id: {type: integer}, note: {type: string}, cap: {type: integer}, amount: {format: money}}}
    execute:
      connector: db
      `+strings.ReplaceAll(call, " | ", "\n      "))
}

func TestInvalidCallsAreReported(t *testing.T) {
	for call, want := range map[string]string{
		`exec: DELETE FROM t WHERE id = ${{ args.id }}`:          "execute.exec: may not contain an expression",
		`exec: DELETE FROM t; DELETE FROM u`:                     "contains more than one statement",
		`exec: "-- to do"`:                                       "is empty",
		`exec: [a]`:                                              "must be text",
		`exec: /* now */ Commit`:                                 "COMMIT cannot run here",
		`exec: COPY t TO '/tmp/t'`:                               "COPY cannot run here",
		`params: [1]`:                                            "needs exactly one of query",
		`query: SELECT 1 | exec: SELECT 1`:                       "needs exactly one of query",
		`query: SELECT 1`:                                        "this call is a change; use exec",
		`read exec: SELECT 1`:                                    "this call is a read; use query",
		`read query: DELETE FROM t`:                              "starts with DELETE, and a query only reads",
		`read query: SELECT 1 | commit_if: "true"`:               "does not apply to a read",
		`read query: SELECT $1, $2 | params: [1]`:                "params: has no value for $2",
		`read query: SELECT $1`:                                  "params: has no value for $1",
		`read query: SELECT '$1' | params: [1]`:                  "params[0]: is never used; write $1",
		`read query: SELECT ? | params: [1]`:                     "params[0]: is never used; write $1",
		`read query: SELECT $1 | params: {id: 1}`:                "must be a list",
		`read query: SELECT 1 | max_rows: -1`:                    "must be a whole number",
		`exec: TRUNCATE t | max_rows: 5`:                         "max_rows: cannot be enforced",
		`exec: DELETE FROM t | commit_if: result.rows == 1`:      `there is no field "rows"`,
		`exec: DELETE FROM t | commit_if: args.di == 1`:          `there is no field "di"`,
		`exec: DELETE FROM t | commit_if: result.sqlstate`:       "must have type bool",
		`exec: WITH d AS (DELETE FROM t) SELECT 1 | max_rows: 5`: "does not count the rows of the DELETE inside WITH",

		`read query: (SELECT ';', "a;", E'\';', $$;$1$$, $x$ $$; $x$, a$1) /* ; $2 */ ; -- $3`: "",
		`read query: SELECT $2::text, $1 | params: [1, 2] | max_rows: ${{ args.cap }}`:         "",
		`exec: CREATE TRIGGER a AFTER DELETE ON t BEGIN DELETE FROM u; END`:                    "",
		`exec: WITH old AS (SELECT replace(a, 'b', 'c') FROM t) DELETE FROM u | max_rows: 5`:   "",
	} {
		got := ""
		if r, err := action(call); err != nil {
			got = err.Error()
		} else if r.Warnings != nil {
			got = r.Warnings.Error()
		}
		if !strings.Contains(got, want) || (want == "") != (got == "") || strings.Contains(got, "\n") {
			t.Errorf("%s gives\n%s, want %q", call, got, want)
		}
	}
}

func TestAbsentParameterBecomesNull(t *testing.T) {
	act := Must(action(`exec: UPDATE t SET note = $1 WHERE id = $2 | params: ["${{ args.?note }}", "${{ args.id }}"] | max_rows: ${{ args.?cap }}`))(t).Actions["act"]
	request, err := act.Request(act.Vars(contract.Subject{Args: canon.Object{"id": canon.Int(7), "cap": canon.Int(1)}}))
	Want(t, "[null,7] <nil>", canon.Text(request["params"]), err)
	_, err = act.Request(act.Vars(contract.Subject{Args: canon.Object{"id": canon.Int(7)}}))
	Want(t, "max_rows: must be a whole number, zero or more", err)
}

func TestRollbackIsClassifiedByDefault(t *testing.T) {
	for _, c := range [][3]string{
		{`ok: result.ok`, "23505", "refused"},
		{`ok: result.ok`, "40001", "busy"},
		{`ok: "true"`, "P0004", "refused"},
		{`refused: result.rows_affected == 0`, "40P01", "busy"},
		{`busy: result.sqlstate == "P0001"`, "P0001", "busy"},
		{`refused: result.sqlstate == "55P03"`, "55P03", "refused"},
		{`ok: result.ok`, "", "in_doubt"}, // from a worker that is not ours
	} {
		act := Must(action("exec: DELETE FROM t | " + c[0]))(t).Actions["act"]
		class, _ := act.Execute.Classify(nil, connector.Outcome{Delivery: connector.Answered, Result: canon.Object{"ok": false, "body": nil, "sqlstate": c[1]}})
		Want(t, c[2], class)
	}
}

func TestDestinationHasNoCredential(t *testing.T) {
	const shop = "postgres://db.example.com:5432/shop"
	for settings, want := range map[string]string{
		`url: "postgresql://app:open%2Fsesame@DB.example.com:5432/shop?sslmode=require"`: shop,
		`url: "postgres://other@db.example.com/shop?password=open%2Fsesame"`:             shop,
		`url: "postgres://app:sesame@${{ env.HOST }}/shop"`:                              shop,
		`url: "postgres://app@db.example.com/shop", password: "${{ env.PASSWORD }}"`:     shop,
		`url: "${{ env.URL }}"`:                                  shop,
		`url: "postgres://db.example.com/shop?search_path=eu"`:   shop + "?search_path=eu",
		`url: "postgres://a.example.com:1,b.example.com:2/shop"`: "postgres://a.example.com:1,b.example.com:2/shop",
		`url: "postgres:///shop?host=/run/shop"`:                 "postgres://%2Frun%2Fshop:5432/shop",
		`url: "sqlite:data/../shop.db"`:                          "sqlite:" + Must(filepath.Abs("/etc/shop/shop.db"))(t),
	} {
		r := Must(parse(settings, ""))(t)
		restored := Must(release.Restore(r.Source, options))(t)
		Want(t, want+" false true", r.Connectors["db"].Address, strings.Contains(string(r.Source), "sesame"), restored.Connectors["db"].Destination == r.Connectors["db"].Destination)
	}
	digest := func(address string) string { return Must(parse(fmt.Sprintf("url: %q", address), ""))(t).Digest }
	first := digest("postgres://app:one@db.example.com/shop")
	Want(t, "true false", first == digest("postgres://app:two@db.example.com/shop"), first == digest("postgres://app:one@db.example.com/test"))
}

func TestSettingsErrorsQuoteNoPassword(t *testing.T) {
	for settings, want := range map[string]string{
		`timeout: 1s`:                                             "url: is missing",
		`url: "mysql://app:sesame@host/shop"`:                     "must be postgres://USER@HOST/DATABASE or sqlite:PATH",
		`url: "postgres://app:o@sesame@host/shop"`:                "has an unescaped @ or /",
		`url: "postgres://app:12/sesame@host/shop"`:               "has an unescaped @ or /",
		`url: "postgres://app:sesame%zz@host/shop"`:               "invalid percent-encoded token in password",
		`url: "postgres://app:sesame@host:0/shop"`:                "invalid port",
		`url: "postgres://app:sesame@host"`:                       "names no database",
		`url: "postgres://app:sesame@host/shop?sslmode=on"`:       "sslmode is invalid",
		`url: "postgres://app:sesame@host/shop", password: other`: "the url has a password too",
		`url: "sqlite:///shop.db"`:                                "must name a file",
		`url: "sqlite::memory:"`:                                  "must name a file",
		`url: "sqlite:shop.db?mode=rwc"`:                          "must name a file",
		`url: "sqlite:shop.db", password: sesame`:                 "SQLite has no password",
	} {
		if _, err := parse(settings, ""); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%s gives %v, want %s", settings, err, want)
		}
	}
}
