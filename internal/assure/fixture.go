package assure

import (
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// fixture defines how a simulated system answers the calls that match a pattern, and what effect they have.
type fixture struct {
	at             *yamlfile.Node
	kind           *connector.Kind
	request        pattern
	when           *expr.Expr
	effect, result *expr.Template
	set            patch
	means          *connector.Interpretation
	delivery       string
}

var fixtureVars = expr.Fields{"facts": expr.Any, "request": expr.Any, "now": expr.Time}

func readFixture(n *yamlfile.Node, kind *connector.Kind) *fixture {
	n.AllowKeys("request", "when", "effect", "set", "result", "means", "delivery")
	f, captured := &fixture{at: n, kind: kind}, expr.Fields{}
	request := n.Require("request", "give the fields that a call must have, or {} for any call")
	f.request = readPattern(request.AllowKeys(kind.Fields...), captured)
	scope := expr.NewScope(fixtureVars).With(captured)
	f.when = scope.Expr(n.Get("when"), expr.Bool)
	f.effect = scope.Template(n.Get("effect").NotEmpty("say what goes in the ledger"), nil)
	f.result = scope.Template(n.Get("result").AllowKeys(append([]string{"ok", "body"}, canon.Keys(kind.Result)...)...), nil)
	if set := n.Get("set"); set.Fields() != nil {
		n.Require("effect", "a call that changes the facts goes in the ledger, so describe its effect")
		f.set = readPatch(set, scope)
	}
	f.delivery = n.Get("delivery").Choice(api.DeliveryUnanswered, api.DeliveryNotSent)
	if means := n.Get("means").AllowKeys("state", "finding", "advice", "returns"); means.Exists() {
		f.means = &connector.Interpretation{
			State: canon.Object{}, Returns: means.Get("returns").Value(),
			Advice: means.Get("advice").Choice(policy.Allow, policy.Approve, policy.Pause, policy.Block),
			Finding: means.Get("finding").Choice(names(contract.Absent, contract.Pending, contract.Rejected,
				contract.Applied, contract.Diverged, contract.Unavailable)...),
		}
		for _, read := range means.Get("state").Fields() {
			read.Fields()
			f.means.State[read.Key] = read.Value()
		}
	}
	return f
}

// pattern reports whether a value matches, and stores any captures in vars.
type pattern func(value any, vars expr.Vars) bool

var wildcard = regexp.MustCompile(`\*|\{[A-Za-z_]\w*\}`)

// readPattern compiles a pattern, and adds the variables that it captures to captured. An object matches if it has at
// least the pattern's fields. A list must match item by item.
func readPattern(n *yamlfile.Node, captured expr.Fields) pattern {
	if text, is := n.Scalar().(string); is && wildcard.MatchString(text) {
		return readWildcards(n, text, captured)
	} else if !n.IsMap() && !n.IsList() {
		return func(value any, _ expr.Vars) bool { return canon.Text(value) == canon.Text(n.Scalar()) }
	}
	if n.IsList() {
		var items []pattern
		for _, item := range n.Items() {
			items = append(items, readPattern(item, captured))
		}
		return func(value any, vars expr.Vars) bool {
			list, is := value.([]any)
			return is && slices.EqualFunc(items, list, func(matches pattern, item any) bool { return matches(item, vars) })
		}
	}
	fields := map[string]pattern{}
	for _, field := range n.Fields() {
		fields[field.Key] = readPattern(field, captured)
	}
	return func(value any, vars expr.Vars) bool {
		object, is := value.(canon.Object)
		for key, matches := range fields {
			is = is && object[key] != nil && matches(object[key], vars)
		}
		return is
	}
}

// readWildcards compiles a string pattern, in which * matches any characters and {name} matches and captures them. In a
// URL path, a capture matches within one segment.
func readWildcards(n *yamlfile.Node, text string, captured expr.Fields) pattern {
	isPath, literals := strings.HasPrefix(text, "/"), wildcard.Split(text, -1)
	capture := `(.*)`
	if isPath {
		capture = `([^/]*)`
	}
	source, names := `(?s)^`+regexp.QuoteMeta(literals[0]), []string{}
	for k, found := range wildcard.FindAllString(text, -1) {
		name := strings.Trim(found, "{}")
		switch {
		case found == "*":
			source += `.*`
		case fixtureVars[name] != nil:
			n.Errorf("%s is a variable already; use another name for the capture", name)
		default:
			source += capture
			names = append(names, name)
			captured[name] = expr.String
		}
		source += regexp.QuoteMeta(literals[k+1])
	}
	matcher := regexp.MustCompile(source + `$`)
	return func(value any, vars expr.Vars) bool {
		match := matcher.FindStringSubmatch(canon.Text(value))
		for k := 1; k < len(match); k++ {
			vars[names[k-1]] = match[k]
			if isPath {
				vars[names[k-1]], _ = url.PathUnescape(match[k]) // the connector escaped it
			}
		}
		return match != nil
	}
}

// patch renders a JSON merge patch, in which both keys and values may be templates.
type patch func(expr.Vars) (any, error)

func readPatch(n *yamlfile.Node, scope *expr.Scope) patch {
	if !n.IsMap() {
		return scope.Template(n, nil).Render
	}
	var keys []*expr.Template
	var values []patch
	for _, field := range n.Fields() {
		keys, values = append(keys, scope.Template(field.Graft(field.Key), nil)), append(values, readPatch(field, scope))
	}
	return func(vars expr.Vars) (any, error) {
		object := canon.Object{}
		for k := range keys {
			key, err := keys[k].Text(vars)
			if err == nil {
				object[key], err = values[k](vars)
			}
			if err != nil {
				return nil, err
			}
		}
		return object, nil
	}
}

// reaction is a fixture's response to one call: the effect, the facts after it, and the result.
type reaction struct {
	// effect is empty if the call changes nothing.
	effect        string
	facts, result canon.Object
	fixture       *fixture
}

// react returns nil if the call does not match the fixture. The result template sees the facts as they are after the
// call.
func (f *fixture) react(vars expr.Vars) (_ *reaction, err error) {
	vars = maps.Clone(vars)
	if !f.request(vars["request"], vars) {
		return nil, nil
	}
	if holds, err := f.when.Test(vars); f.when != nil && !holds {
		return nil, err
	}
	r := &reaction{facts: vars["facts"].(canon.Object), fixture: f}
	if f.effect != nil {
		r.effect, err = f.effect.Text(vars)
		if err != nil {
			return nil, err
		}
	}
	if f.set != nil {
		change, err := f.set(vars)
		if err != nil {
			return nil, err
		}
		r.facts = Merge(r.facts, change).(canon.Object)
	}
	result, err := f.result.Render(vars.With("facts", r.facts))
	given, _ := result.(canon.Object)
	if err == nil {
		r.result, err = f.complete(given)
	}
	return r, err
}

// complete adds defaults for the fields that a fixture's result omits, so that it looks like a real connector's result.
func (f *fixture) complete(given canon.Object) (canon.Object, error) {
	result := canon.Object{"body": nil}
	for name, kind := range f.kind.Result {
		result[name] = map[string]any{
			"bool": false, "int": canon.Int(0), "string": "", "list": []any{}, "strings": canon.Object{},
		}[kind]
	}
	if f.kind.Result["status"] != "" {
		result["status"] = canon.Int(200)
	}
	if f.kind.Result["text"] != "" && given["body"] != nil {
		result["text"] = canon.Text(given["body"])
	}
	result["ok"] = false
	// Check the types. For example, the string "404" would never equal the number 404 in a contract.
	for _, name := range canon.Keys(given) {
		if fallback := result[name]; fallback != nil && given[name] != nil &&
			reflect.TypeOf(given[name]) != reflect.TypeOf(fallback) {
			return nil, fmt.Errorf("its %s is %s, where a connector gives a value like %s", name,
				canon.Bytes(given[name]), canon.Bytes(fallback))
		}
	}
	maps.Copy(result, given)
	if given["ok"] == nil {
		result["ok"] = result["status"] == nil || strings.HasPrefix(canon.Text(result["status"]), "2")
	}
	return result, nil
}
