package openapi_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/cli/importer/openapi"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestArgumentsAreSerializedAsDescribed(t *testing.T) {
	received := make(chan string, 1)
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		user, password, _ := r.BasicAuth()
		if user+password != servertest.Secret+servertest.Secret && r.Header.Get("X-API-Key") != servertest.Secret {
			t.Error("the request has no credential")
		}
		media := strings.TrimPrefix(r.Header.Get("Content-Type"), "application/")
		text, _ := url.QueryUnescape(text.JoinNonEmpty(" ", r.Method, r.RequestURI, r.Header.Get("X-Reason"), media, string(body)))
		received <- text
	}))
	defer target.Close()
	site := servertest.Start(t, server.Config{})
	for file, cases := range map[string][][3]string{
		"wire3.yaml": {
			{"shop.names", `{"id":1}`, `PATCH /v3/things/1 merge-patch+json {}`},
			{
				"shop.names", `{"id":18446744073709551615,"query_id":"q","dry_run":true,"query_in":"x","X_Reason":"why","body_id":9007199254740993,"type":"T","colour":null}`,
				`PATCH /v3/things/18446744073709551615?dry-run=true&id=q&in=x why merge-patch+json {"@type":"T","colour":null,"id":9007199254740993}`,
			},
			{"shop.names", `{"id":1,"colour":"1.10","price":0.10000000000000000001,"code":"x"}`, `PATCH /v3/things/1 merge-patch+json {"code":"x","colour":"1.10","price":0.10000000000000000001}`},
			{"shop.names", `{"id":18446744073709551616}`, ""},
			{"shop.names", `{"id":1,"body_id":9007199254740992}`, ""},
			{"shop.names", `{"id":1,"price":0}`, ""},
			{"shop.names", `{"id":1,"created":"now"}`, ""},
			{"shop.styles", `{"ids":[1]}`, `GET /v3/search/1`},
			{
				"shop.styles", `{"ids":[1,2],"tag":["a","b"],"sizes":[1.5,2],"kinds":["c","d"],"when":{"gt":5,"a-b}}":"e"},"paging":{"page":3}}`,
				`GET /v3/search/1,2?kinds=c|d&page=3&sizes=1.5,2&tag=a&tag=b&when[a-b}}]=e&when[gt]=5`,
			},
			{"shop.choice", `{"body":{"name":"Tom","lives":9}}`, `POST /v3/pets json {"lives":9,"name":"Tom"}`},
			{"shop.choice", `{"body":{"name":"Any"}}`, `POST /v3/pets json {"name":"Any"}`},
			{"shop.choice", `{"body":{"wings":2}}`, ""},
			{"shop.tree", `{"name":"a","branches":[{"name":"b","branches":[{"name":"c"}]}]}`, `POST /v3/trees json {"branches":[{"branches":[{"name":"c"}],"name":"b"}],"name":"a"}`},
			{"shop.tree", `{"name":"a","branches":[7]}`, ""},
			{"shop.form", `{"amount":5,"items":[{"price":"p"}]}`, `POST /v3/charges x-www-form-urlencoded amount=5&items[0][price]=p`},
			{"shop.form", `{"repeated":["a"]}`, ""},
		},
		"wire2.json": {
			{"old.lists", `{"ids":[1,9007199254740993],"tag":["a","b"]}`, `GET /v2/things?ids=1,9007199254740993&tag=a&tag=b`},
			{"old.lists", `{"ids":[9007199254740994]}`, ""},
			{"old.form", `{"name":"a","age":3}`, `POST /v2/things x-www-form-urlencoded age=3&name=a`},
			{"old.form", `{"age":3}`, ""},
			{"old.list", `{"body":["a",null]}`, `PUT /v2/names json ["a",null]`},
		},
	} {
		drafts := imported(t, string(servertest.Must(os.ReadFile("testdata/"+file))(t)), openapi.Options{URL: target.URL})
		servertest.Want(t, "[]", drafts.Skipped)
		site.Serve(reviewed(drafts.Release, `\S+`), "SHOP_USER", "SECRET", "SHOP_PASSWORD", "SECRET", "OLD_API_KEY", "SECRET")
		for _, c := range cases {
			d := propose(site, c[0], "%s", c[1])
			select {
			case request := <-received:
				servertest.Want(t, strings.ReplaceAll(c[2], "+", " "), request)
			default:
				if c[2] != "" || servertest.Outcome(d) != "422 invalid_arguments" {
					t.Errorf("%s %s: nothing was sent: %v", c[0], c[1], d.Reasons)
				}
			}
		}
	}
}

func TestDescriptionTextIsEscaped(t *testing.T) {
	const text = `${{ env.SECRET }} \e[2J\u202e\0 #x: {a} 'b' \"c\" *d !e`
	drafts := imported(t, strings.ReplaceAll(`
openapi: 3.0.0
info: {title: "Shop\npolicy: TEXT"}
servers: [{url: "https://example.com/${{ env.SECRET }}"}]
components: {securitySchemes: {key: {type: apiKey, in: header, name: Authorization, description: "x\ry: TEXT"}}}
paths:
  /a/{id}:
    put:
      operationId: "a\n  b: TEXT"
      summary: "TEXT"
      parameters:
        - {name: id, in: path, schema: {type: string, enum: ["TEXT", "a\nb\n\nactions:\n", "010", "null", "2026-01-01", "~", "no"]}}
        - {name: "c\ndraft: false\u2028TEXT", in: cookie}
`, "TEXT", text), openapi.Options{})
	const plain, action = "${{ env.SECRET }} \x1b[2J\u202e\x00 #x: {a} 'b' \"c\" *d !e", "shop.a_b_env.SECRET_2J_x_a_b_c_d_e"
	if strings.ContainsAny(string(drafts.Release), "\x1b\u202e\x00\r\u2028") {
		t.Errorf("a hidden character is not escaped:\n%q", drafts.Release)
	}
	servertest.Want(t, plain, at(t, drafts, "actions "+action+" description"))
	servertest.Want(t, `["${{ env.SECRET }} \u001b[2J`+"\u202e"+`\u0000 #x: {a} 'b' \"c\" *d !e","a\nb\n\nactions:\n","010","null","2026-01-01","~","no"]`,
		at(t, drafts, "actions "+action+" input properties id enum"))
	servertest.Want(t, "null https://example.com", at(t, drafts, "policy"), at(t, drafts, "connectors shop http url"))

	site := servertest.Start(t, server.Config{})
	site.Serve(reviewed(drafts.Release, `\S+`), "then: allow", "then: approve", "SHOP_AUTHORIZATION", "SECRET",
		"https://example.com", "${{ env.TARGET }}")
	if d := propose(site, action, `{"id":"no"}`); d.Intent == nil || d.Intent.Summary != plain+" (/a/no)" {
		t.Errorf("%+v %+v", d, d.Intent)
	}
}
