package openapi_test

import (
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/cli/importer/openapi"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

const things = `
components:
  schemas:
    Thing: &fields
      properties: {id: {type: string}, name: {type: string}, tags: {type: array, items: {type: string}}, due: {type: string, format: date-time}}
  requestBodies:
    Thing:
      content:
        application/json:
          schema:
            required: [name]
            properties: {name: {type: string}, pin: {type: string, format: password}}
  responses:
    Thing: {content: {application/json: {schema: *fields}}}
    Tagged: {headers: {etag: {}}, content: {application/json: {schema: *fields}}}
paths:
`

var shorthand = strings.NewReplacer(
	"THING", `{$ref: "#/components/responses/Thing"}`, "TAGGED", `{$ref: "#/components/responses/Tagged"}`,
	"BODY", `requestBody: {$ref: "#/components/requestBodies/Thing"}`, "MATCH", `{name: If-Match, in: header, schema: {type: string}}`,
)

func TestDraftClaimsOnlyWhatIsDescribed(t *testing.T) {
	for name, c := range map[string]struct {
		paths string
		want  map[string]string
	}{
		"no GET": {`/a/{id}: {put: {operationId: it, BODY}}`, map[string]string{
			"effect": "irreversible", "state": "null", "readback": "none", "recovery": "null", "execute refused": "null", "sensitive": `["args.pin"]`,
		}},
		"a field that is not shown": {`/a/{id}: {put: {operationId: it, BODY}}, "/a/{key}/": {get: {responses: {200: THING}}}`, map[string]string{
			"state before get": "/a/${{ args.id }}/", "state before keep": `["id","name"]`, "readback absent": "null", "require": "null",
			"readback applied": "result.ok &&\nresult.body.name == args.name &&\n(answer.hasValue() || !has(args.pin))",
		}},
		"lists and times": {
			`/a/{id}: {get: {responses: {200: THING}}, patch: {operationId: it, requestBody: {content: {application/json: {schema: {properties: {
			  tags: {type: array, items: {type: string}}, due: {type: string, format: date-time}, name: {type: integer}}}}}}}}`, map[string]string{
				"require": `[{"else":"give at least one of due, tags","that":"has(args.due) || has(args.tags)"}]`,
				"readback applied": "result.ok &&\n(!has(args.due) || timestamp(result.body.due) == timestamp(args.due)) &&\n" +
					"(!has(args.tags) || sets.equivalent(result.body.tags, args.tags)) &&\n(answer.hasValue() || !has(args.name))",
			},
		},
		"a tag, and no 412": {`/a/{id}: {get: {responses: {200: TAGGED}}, delete: {operationId: it, parameters: [MATCH]}}`, map[string]string{
			"execute headers": `{"If-Match":"${{ state.before.etag }}"}`, "recovery": "null", "input properties If_Match": "null",
		}},
		"412, and no tag": {`/a/{id}: {get: {responses: {200: THING}}, delete: {operationId: it, parameters: [MATCH], responses: {412: {}}}}`, map[string]string{
			"execute headers": `{"If-Match":"${{ args.?If_Match }}"}`, "recovery": "null", "readback applied": "result.status in [404, 410]",
		}},
		"a PUT that may create": {`/a/{id}: {get: {responses: {200: TAGGED}}, put: {operationId: it, BODY, parameters: [MATCH], responses: {201: {}, 412: {}}}}`, map[string]string{
			"execute headers": `{"If-Match":"${{ state.before.?etag }}"}`, "recovery": "null", "state before ok": "result.ok || result.status == 404",
			"readback absent": "result.status == 404 && !state.before.exists",
		}},
		"a key": {`/a: {post: {operationId: it, parameters: [{name: idempotency-key, in: header, required: true}], responses: {400: {}, 408: {}, 409: {}, 429: {}, 500: {}}}}`, map[string]string{
			"execute headers": `{"idempotency-key":"${{ intent.key }}"}`, "execute refused": "result.status in [400]", "execute busy": "result.status == 429", "recovery": "null",
		}},
		"a collection": {`/a: {post: {operationId: it, BODY, responses: {201: THING}}}, "/a/{thingId}": {get: {responses: {200: THING}}}`, map[string]string{
			"state": "null", "readback get": "/a/${{ answer.value().body.id }}", "readback applied": "result.ok && result.body.name == args.name",
		}},
		"two keys in question": {
			`/a: {post: {operationId: it, BODY, responses: {201: THING}}},
			  "/a/{thing}": {get: {parameters: [{name: thing, in: path, schema: {type: string}}], responses: {200: THING}}}`, map[string]string{"readback": "none"},
		},
		"a GET that needs more": {`/a/{id}: {get: {parameters: [{name: v, in: query, required: true}], responses: {200: THING}}, delete: {operationId: it}}`, map[string]string{
			"state": "null", "readback": "none",
		}},
		"a shared parameter": {
			`/a/{id}: {parameters: [{name: v, in: query, required: true, schema: {}}], get: {responses: {200: THING}}, delete: {operationId: it}}`,
			map[string]string{"state before query": `{"v":"${{ args.v }}"}`, "readback query": `{"v":"${{ args.v }}"}`},
		},
		"a delete binds versions, and reads the parent": {
			`"/a/{id}": {get: {responses: {200: THING}}}, "/a/{a}/b/{b}": {delete: {operationId: it}, get: {responses: {200: {content: {application/json: {schema: {properties: {
			  updatedAt: {type: string}, body: {type: string}, value: {type: string}, views: {type: integer}, head: {properties: {sha: {type: string}, url: {type: string}}}}}}}}}}}`,
			map[string]string{
				"state before keep":         `{"body":"result.body.?body","head_sha":"result.body.?head.orValue(null) == null ? optional.none() : result.body.head.?sha","updatedAt":"result.body.?updatedAt"}`,
				"readback reads parent get": "/a/${{ args.a }}", "readback applied": "reads.item.status in [404, 410] && reads.parent.ok",
			},
		},
		"only a version can be compared": {
			`"/a/{id}": {get: {responses: {200: {content: {application/json: {schema: {properties: {version: {type: integer}}}}}}}},
			  put: {operationId: it, requestBody: {content: {application/json: {schema: {properties: {version: {type: integer}, text: {type: string}}}}}}}}`,
			map[string]string{"readback": "none"},
		},
		"emptying a list": {`/a: {get: {responses: {404: {}, 200: {content: {application/json: {schema: {type: array}}}}}}, delete: {operationId: it}}`, map[string]string{"readback": "none"}},
		"an answer described elsewhere": {`/a/{id}: {get: {responses: {200: {$ref: "other.yaml"}}}, put: {operationId: it, BODY}}`, map[string]string{
			"draft": "true", "readback": "none",
		}},
	} {
		t.Run(name, func(t *testing.T) {
			paths := strings.NewReplacer("\t", " ", "/a/{id}:", `"/a/{id}":`).Replace(c.paths)
			drafts := imported(t, version3+things+"  {"+shorthand.Replace(paths)+"}", openapi.Options{})
			for path, want := range c.want {
				servertest.Want(t, path+" "+want, path, at(t, drafts, "actions shop.it "+path))
			}
		})
	}
}

func TestConnectorGetsURLAndCredentialFromDescription(t *testing.T) {
	const schemes = `
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic}
    app: {type: oauth2, flows: {clientCredentials: {tokenUrl: "https://id.example.com/token", scopes: {}}}}
    key: {type: apiKey, in: header, name: X-Api-Key}
    session: {type: apiKey, in: cookie, name: sid}
    query: {type: apiKey, in: query, name: key}
`
	for _, c := range []struct{ description, url, want string }{
		{version3 + "servers: [{url: /v1/}]", "", `{"url":"${{ env.SHOP_URL }}/v1"}`},
		{version3 + "servers: [{url: 'https://{tenant}.example.com/v1'}]", "", `{"url":"${{ env.SHOP_URL }}/v1"}`},
		{version3 + "servers: [{url: 'https://me:pw@example.com/v1?x=1'}]", "", `{"url":"https://example.com/v1"}`},
		{version3 + "servers: [{url: 'https://example.com/v1'}]", "http://test:80", `{"url":"http://test:80/v1"}`},
		{version3 + "servers: [{url: 'https://example.com/v1'}]", "http://test/", `{"url":"http://test/"}`},
		{version2 + "host: example.com\nschemes: [http, https]", "", `{"url":"https://example.com"}`},
		{version2 + "securityDefinitions: {a: {type: oauth2, flow: implicit}}", "http://a", `{"headers":{"Authorization":"Bearer ${{ env.SHOP_TOKEN }}"},"url":"http://a"}`},
		{version3 + schemes + "security: [{basic: []}, {bearer: []}]", "http://a", `{"headers":{"Authorization":"Bearer ${{ env.SHOP_TOKEN }}"},"url":"http://a"}`},
		{version3 + schemes + "security: [{key: [], session: []}]", "http://a", `{"headers":{"Cookie":"sid=${{ env.SHOP_SID }}","X-Api-Key":"${{ env.SHOP_API_KEY }}"},"url":"http://a"}`},
		{version3 + schemes + "security: [{query: []}, {basic: [], bearer: []}, {missing: []}]", "http://a", `{"url":"http://a"}`},
		{
			version3 + schemes + "security: [{app: [write, '${{ env.X }}']}]", "http://a",
			`{"oauth":{"client_id":"${{ env.SHOP_CLIENT_ID }}","client_secret":"${{ env.SHOP_CLIENT_SECRET }}","scopes":["${{ \"${{\" }} env.X }}","write"],"token_url":"https://id.example.com/token"},"url":"http://a"}`,
		},
	} {
		servertest.Want(t, c.want,
			at(t, imported(t, c.description+"\npaths: {/a: {get: {}}}", openapi.Options{URL: c.url}), "connectors shop http"))
	}
}
