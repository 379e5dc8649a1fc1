package forgetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// CheckAgainstSpec checks a pack's file against the vendor's Swagger 2 or OpenAPI 3 document. It checks each call's
// path, method and parameters, each response field that the pack reads, and that each 4xx status of a change is listed
// as refused.
func CheckAgainstSpec(t *testing.T, file string, description []byte) {
	var pack struct{ Actions map[string]Object }
	servertest.Check(t, yaml.Load(servertest.Must(os.ReadFile(file))(t), &pack))
	var document Object
	servertest.Check(t, json.Unmarshal(description, &document))
	for name, action := range pack.Actions {
		t.Run(name, func(t *testing.T) { specChecker{t, document}.action(action) })
	}
}

type specChecker struct {
	*testing.T
	document Object
}

// dig follows keys through nested objects, resolving $ref on the way. It returns nil if a key is missing.
func (v specChecker) dig(from any, keys ...string) Object {
	found, _ := from.(Object)
	if ref, is := found["$ref"].(string); is {
		found = v.dig(v.document, strings.Split(ref, "/")[1:]...)
	}
	if len(keys) == 0 {
		return found
	}
	return v.dig(found[keys[0]], keys[1:]...)
}

func list(value any) []any { all, _ := value.([]any); return all }

// fields returns the properties of a schema, together with those of its items and its alternatives.
func (v specChecker) fields(of any) Object {
	schema, all := v.dig(of), Object{}
	if schema == nil {
		return all
	}
	for _, inner := range slices.Concat([]any{schema["items"]}, list(schema["oneOf"]), list(schema["anyOf"]), list(schema["allOf"])) {
		maps.Copy(all, v.fields(inner))
	}
	maps.Copy(all, v.dig(schema, "properties"))
	return all
}

// body returns the schema of a request or response body.
func (v specChecker) body(of any) Object {
	if schema := v.dig(of, "schema"); schema != nil {
		return schema
	}
	return v.dig(of, "content", "application/json", "schema")
}

func (v specChecker) action(action Object) {
	for _, read := range v.dig(action, "state") {
		v.selections(read, Object{"result.body": v.call(v.dig(read))})
	}
	bodies := Object{"result.body": v.call(v.dig(action, "execute"))}
	if readback := v.dig(action, "readback"); readback != nil {
		own := v.call(readback)
		bodies = Object{"answer.value().body": bodies["result.body"], "result.body": own, "item": own, "items": own, "found": own}
		for name, read := range v.dig(readback, "reads") {
			body := v.call(v.dig(read))
			v.selections(read, Object{"answer.value().body": bodies["answer.value().body"], "result.body": body, "item": body})
			bodies["reads."+name+".body"], bodies["reads."+name+".found"] = body, body
			if v.dig(read)["find"] != nil { // the items of the others are mapped
				bodies["reads."+name+".items"] = body
			}
		}
		readback = maps.Clone(readback)
		delete(readback, "reads")
		v.selections(readback, bodies)
	}
	v.selections(action["returns"], bodies)
}

var (
	segments  = regexp.MustCompile(`\$\{\{ \["(\w+)"\] .*?}}`)
	choice    = regexp.MustCompile(`\$\{\{[^}]* \? "(\w+)" : "\w+" }}`) // of two fixed segments, the first is checked
	embedded  = regexp.MustCompile(`\$\{\{.*?}}`)
	parameter = regexp.MustCompile(`\\\{.*?\\}`)
	selection = regexp.MustCompile(`(result\.body|reads\.\w+\.(?:body|items|found)|answer\.value\(\)\.body|\bitems?|\bfound|\bit)((?:\.\??\w+\(?|\[[^\]]*\])+)`)
	selector  = regexp.MustCompile(`\[[^\]]*\]|\.\??(\w+\(?)`)
)

// operation returns the most specific operation that matches a call.
func (v specChecker) operation(call Object) (method string, operation Object) {
	for _, method := range []string{"get", "post", "put", "patch", "delete"} {
		template, is := call[method].(string)
		if !is {
			continue
		}
		template = choice.ReplaceAllString(template, "$1")
		path, longest := embedded.ReplaceAllString(segments.ReplaceAllString(template, "$1/1"), "1"), 0
		for described, item := range v.dig(v.document, "paths") {
			// Only the ref parameter may contain slashes.
			pattern := parameter.ReplaceAllString(strings.Replace(regexp.QuoteMeta(described)+"$", `\{ref\}$`, ".+$", 1), "[^/]+")
			if literal := len(strings.ReplaceAll(pattern, "[^/]+", "")); literal > longest && v.dig(item, method) != nil &&
				regexp.MustCompile("^"+pattern).MatchString(path) {
				operation, longest = v.dig(item, method), literal
			}
		}
		if operation == nil {
			v.Fatalf("there is no %s %s", method, template)
		}
		return method, operation
	}
	v.Fatalf("%v is no call", call)
	return "", nil
}

// call checks a request, and returns the schema of its response.
func (v specChecker) call(call Object) (answer Object) {
	method, operation := v.operation(call)
	taken := map[string]Object{"query": {}, "json": v.fields(v.body(operation["requestBody"]))}
	for _, each := range list(operation["parameters"]) {
		switch p := v.dig(each); p["in"] {
		case "query":
			taken["query"][p["name"].(string)] = p
		case "body":
			taken["json"] = v.fields(v.body(p))
		}
	}
	for part, known := range taken {
		for name, value := range v.dig(call, part) {
			choices := slices.Concat(list(v.dig(known, name)["enum"]), list(v.dig(known, name, "schema")["enum"]))
			if known[name] == nil && !undocumented[fmt.Sprint(operation["operationId"], " ", name)] {
				v.Errorf("%s takes no %s in its %s", operation["operationId"], name, part)
			} else if choices != nil && !embedded.MatchString(fmt.Sprint(value)) && !slices.Contains(choices, value) {
				v.Errorf("%s takes %v as %s, and not %v", operation["operationId"], choices, name, value)
			}
		}
	}
	for status, response := range v.dig(operation, "responses") {
		if status == "200" || status == "201" {
			answer = v.body(response)
		} else if status[0] == '4' && method != "get" && !strings.Contains(fmt.Sprint(call["refused"]), status) {
			v.Errorf("%s may answer %s, which would leave doubt", operation["operationId"], status)
		}
	}
	return answer
}

// undocumented lists parameters that the vendor's source code reads but its API document leaves out.
var undocumented = map[string]bool{"repoCompareDiff verification": true, "repoCompareDiff files": true}

// selections checks that the fields which expressions read from response bodies exist. By convention, a pack's loop
// over a body calls its variable "it".
func (v specChecker) selections(expressions any, bodies Object) {
	for _, match := range selection.FindAllStringSubmatch(fmt.Sprint(expressions), -1) {
		schema := bodies[match[1]]
		if schema == nil && strings.HasSuffix(match[1], ".items") {
			continue
		}
		for _, step := range selector.FindAllStringSubmatch(match[2], -1) {
			name := step[1]
			if name == "map(" || name == "filter(" || name == "exists(" {
				bodies["it"] = schema
			}
			if strings.HasSuffix(name, "(") || strings.HasPrefix(match[0], "result.body.message") { // a function, or the words of an error
				break
			}
			if name == "" { // an index
				continue
			}
			schema = v.fields(schema)[name]
			if schema == nil {
				v.Errorf("%s: the answer has no %s", match[0], name)
				break
			}
		}
	}
}
