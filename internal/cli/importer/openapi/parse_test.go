package openapi_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/cli/importer/openapi"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestEncodingDoesNotChangeDrafts(t *testing.T) {
	for _, file := range []string{"wire3.yaml", "wire2.json"} {
		clean := string(servertest.Must(os.ReadFile("testdata/" + file))(t))
		want := string(imported(t, clean, openapi.Options{}).Release)
		for name, text := range map[string]string{
			"a BOM":   "\ufeff" + clean,
			"CRLF":    strings.ReplaceAll(clean, "\n", "\r\n"),
			"UTF-16":  servertest.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean))(t),
			"as YAML": "# saved\n---\n" + clean + "\n---\n",
		} {
			if got := string(imported(t, text, openapi.Options{}).Release); got != want {
				t.Errorf("%s with %s gives\n%s", file, name, got)
			}
		}
	}
}

// chainedSchemas returns the schemas S0 to Sn. Each is the pattern, with NEXT replaced by a reference to the next one.
func chainedSchemas(pattern string, n int) string {
	text := "components:\n  schemas:\n"
	for i := range n {
		text += fmt.Sprintf("    S%d: %s\n", i,
			strings.ReplaceAll(pattern, "NEXT", fmt.Sprintf(`{$ref: "#/components/schemas/S%d"}`, i+1)))
	}
	return text + fmt.Sprintf("    S%d: {type: string}\n", n)
}

const takesS0 = `{post: {requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/S0"}}}}}}`

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestInvalidDescriptionErrorNamesCause(t *testing.T) {
	aliases, manyPaths := "a0: &a0 "+strings.Repeat("x", 6400)+"\n", "paths:\n"
	for i := range 30 {
		aliases += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for i := range 150 {
		manyPaths += fmt.Sprintf("  /a%d: %s\n", i, takesS0)
	}
	for text, want := range map[string]string{
		"":                                    "it is not an OpenAPI description",
		"<html><body>Sign in</body></html>":   "it is not an OpenAPI description",
		`{"name": "a package"}`:               "it is not an OpenAPI description",
		"\x89PNG\r\n":                         "not valid YAML",
		"{\n\"openapi\": \"3.0.0\",\n\"a\" 1": "line 3: not valid JSON",
		"{\"a\": 1,\n\"a\": 2}":               "line 2: not valid JSON: duplicate",
		version3 + "openapi: 3.0.0":           `line 3: "openapi" is given twice`,
		version3 + "---\n" + version3:         "a second YAML document",
		version3 + "paths:\n\t/a: {}":         `line 4: not valid YAML: found character that cannot start any token, in "\t/a: {}"`,
		"openapi: 4.0.0":                      `its version is "4.0.0"`,
		"swagger: '1.2'":                      `its version is "1.2"`,
		version3 + "paths: {}":                "it has no operations",
		strings.Repeat(`{"a":`, 100):          "nests more than 64 deep",
		"a: &a [*a]":                          "nests more than 64 deep",
		aliases:                               "with its aliases expanded",
		version3 + manyPaths + chainedSchemas("{pattern: "+strings.Repeat("x", 300_000)+"}", 1): "takes more than 3000000 steps",
	} {
		if _, err := openapi.Import(strings.NewReader(text), openapi.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
	_, err := openapi.Import(endless{}, openapi.Options{})
	servertest.Want(t, "it is larger than 64 MiB", err)
}

func TestOversizedDraftsAreRejected(t *testing.T) {
	// A release counts a long name again for each value under it.
	schema := "{items: {properties: {? " + strings.Repeat("x", 64_000) + ": {enum: [" + strings.Repeat("a, ", 200) + "]}}}}"
	text := version3 + "components: {schemas: {S0: " + schema + "}}\npaths:\n"
	for i := range 3 {
		text += fmt.Sprintf("  /a%d: %s\n", i, takesS0)
	}
	if _, err := openapi.Import(strings.NewReader(text), openapi.Options{}); err == nil ||
		!strings.Contains(err.Error(), "choose fewer operations") {
		t.Error(err)
	}
}

func TestExponentialSchemaIsTruncated(t *testing.T) {
	drafts := imported(t, version3+"paths: {/a: "+takesS0+"}\n"+chainedSchemas("{properties: {a: NEXT, b: NEXT, c: NEXT, d: NEXT, e: NEXT, f: NEXT, g: NEXT}}", 40), openapi.Options{})
	servertest.Want(t, `{"type":"object"}`, at(t, drafts, "actions shop.post_a input properties a properties b properties c"))
	if !strings.Contains(string(drafts.Release), "# Review: where the schema is recursive or very deep") {
		t.Error("no review comment says that the schema was truncated")
	}
}

func TestUnsupportedOperationIsSkippedWithReason(t *testing.T) {
	body := func(media, schema string) string {
		return "{post: {requestBody: {content: {" + media + ": {schema: " + schema + "}}}}}"
	}
	for _, c := range [][3]string{
		{"/a", body("application/json", `{$ref: "testdata/wire3.yaml#/components/schemas/Tree"}`), "outside this file, which is not read"},
		{"/a", `{$ref: "other.yaml"}`, "outside this file"},
		{"/a", body("application/json", `{$ref: "#/components/schemas/None"}`), "which does not exist"},
		{"/a", `{get: {parameters: [{$ref: "#/paths/~1a/get/parameters/0"}]}}`, "form a cycle"},
		{"/a", takesS0, "more than 4000 parts"},
		{"/a", body("multipart/form-data", "{}"), "its body is multipart/form-data"},
		{"/a", `{get: {requestBody: {required: true, content: {application/json: {}}}}}`, "does not send with GET"},
		{"/a", `{get: {parameters: [{name: sid, in: cookie, required: true, schema: {}}]}}`, `cannot send its cookie parameter "sid"`},
		{"/a", `{get: {parameters: [{in: query}]}}`, "has no name"},
		{"/a", `{get: {parameters: [{name: a, in: Query}]}}`, `is in "Query"; did you mean "query"?`},
		{"/a", `{get: {parameters: [{name: a, in: query, schema: {maximum: 010}}]}}`, `is "010", which is not a number`},
		{"/a", `{get: {parameters: [{in: query, name: a, explode: 7}]}}`, "not a valid OpenAPI operation"},
		{"/a", `{get: {parameters: [{in: query, name: a, schema: {minLength: -1}}]}}`, "its schema cannot be used"},
		{"/a", `{get: {servers: [{url: "https://other.example.com"}]}}`, "it is served by https://other.example.com"},
		{"/a", `{head: {}}`, "does not send this method"},
		{"/a", `{get: 7}`, "not a mapping"},
		{"/a/../b", `{get: {}}`, "its path cannot be called"},
		{"/a/${{ env.X }}", `{get: {}}`, "a brace that holds no parameter"},
	} {
		drafts := imported(t, fmt.Sprintf("%spaths:\n  %q: %s\n  /z: {get: {}}\n%s",
			version3, c[0], c[1], chainedSchemas("{allOf: [NEXT, NEXT]}", 40)), openapi.Options{})
		if len(drafts.Skipped) != 1 || at(t, drafts, "actions shop.get_z effect") != "read" ||
			!strings.HasSuffix(drafts.Skipped[0].Operation, c[0]) || !strings.Contains(drafts.Skipped[0].Reason.Error(), c[2]) {
			t.Errorf("%s: skipped %v, want %s", c[1], drafts.Skipped, c[2])
		}
	}
}

func TestMutatedDescriptionGivesErrorOrValidDrafts(t *testing.T) {
	samples := make([]any, 3)
	servertest.Check(t, yaml.Unmarshal(servertest.Must(os.ReadFile("testdata/wire3.yaml"))(t), &samples[0]))
	servertest.Check(t, yaml.Unmarshal(servertest.Must(os.ReadFile("testdata/wire2.json"))(t), &samples[1]))
	servertest.Check(t, yaml.Unmarshal([]byte(servertest.Documented(t, "../../../../docs/openapi.md")), &samples[2]))
	odd := []any{
		nil, true, "", "${{", 7, []any{}, []any{nil, canon.Object{}, []any{}},
		canon.Object{}, canon.Object{"$ref": "#/paths"}, canon.Object{"a": nil},
	}
	rapid.Check(t, func(r *rapid.T) {
		description := canon.Value(rapid.SampledFrom(samples).Draw(r, "sample"))
		for range 3 {
			all := setters(description)
			all[rapid.IntRange(0, len(all)-1).Draw(r, "place")](canon.Value(rapid.SampledFrom(odd).Draw(r, "value")))
		}
		if drafts, err := openapi.Import(strings.NewReader(canon.Text(description)), openapi.Options{}); err == nil {
			loads(t, drafts)
		}
	})
}

// setters returns a function for each value nested in the argument, which replaces that value.
func setters(in any) (all []func(any)) {
	object, _ := in.(canon.Object)
	for _, key := range canon.Keys(object) {
		all = append(append(all, setters(object[key])...), func(v any) { object[key] = v })
	}
	list, _ := in.([]any)
	for i := range list {
		all = append(append(all, setters(list[i])...), func(v any) { list[i] = v })
	}
	return all
}
