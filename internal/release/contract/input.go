package contract

import (
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// compileInput compiles the input schema of the action at n. How the action uses its arguments decides which defaults
// are left to the tool, and which argument may be the target's idempotency key.
func compileInput(n *yamlfile.Node, kinds Kinds) *schema.Schema {
	input := n.Require("input", "give the JSON Schema of the arguments")
	if n.Get("effect").Scalar() == Read {
		return schema.Compile(input)
	}
	options := schema.Options{
		Tool:  passesToTool(n.Get("execute"), kinds),
		Reads: func(name string) bool { return readsArgument(n, name) },
	}
	// An action such as cancelByIdempotencyKey takes the key of another request.
	if !n.Get("identity").Exists() && !strings.Contains(strings.ToLower(n.Key), "idempoten") {
		options.MayBeKey = func(path []string) bool {
			return !readsArgument(n, strings.Join(path, "."), "execute", "readback", "recovery", "sensitive")
		}
	}
	return schema.CompileWith(input, options)
}

// needsJoin reports whether joining duplicates is the only thing that stops a retry of an imported tool from acting
// twice. Such a tool recognizes a retry by its idempotency key, but each new intent gets a new key.
func (c compiler) needsJoin(n *yamlfile.Node) bool {
	return c.Input.SuppliesKey() && passesToTool(n.Get("execute"), c.kinds)
}

var allArguments = regexp.MustCompile(`^\$\{\{\s*args\s*\}\}$`)

// passesToTool reports whether a call passes all the arguments to a pinned tool, as an imported contract does.
func passesToTool(call *yamlfile.Node, kinds Kinds) bool {
	name, _ := call.Get("connector").Scalar().(string)
	kind := kinds[name]
	if kind == nil || kind.Pin == nil {
		return false
	}
	_, digest := kind.Pin(call)
	return digest != "" && slices.ContainsFunc(kind.Fields, func(field string) bool {
		return allArguments.MatchString(canon.Text(call.Get(field).Scalar()))
	})
}

var optionalMarks = strings.NewReplacer(".?", ".", "[?", "[")

// readsArgument reports whether an action refers to the argument at a dotted path, outside the fields in except.
func readsArgument(action *yamlfile.Node, path string, except ...string) bool {
	fields, _ := action.Value().(canon.Object)
	for _, name := range append(except, "input", "description", "mcp") {
		delete(fields, name)
	}
	text := optionalMarks.Replace(canon.Text(fields))
	named, _ := regexp.MatchString(`args(\.|\)?\[\\?["'])`+regexp.QuoteMeta(path)+`(\W|$)`, text)
	return named
}
