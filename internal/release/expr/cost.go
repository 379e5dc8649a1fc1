package expr

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// MaxCost bounds one evaluation. A step costs 1, and so does a value or 16
// bytes of text that it goes through.
const MaxCost = 1_000_000

const (
	bytesPerUnit = 16
	maxPattern   = 1000 // bytes, for a pattern that is not a literal
	rangeStep    = "@range"
	literalMatch = "@matches"
)

var errCost = errors.New("cost limit exceeded")

// options holds a program to MaxCost. Without a loop each step runs once, so a
// running total, which is slow, is kept only with one.
func (e *Expr) options() []cel.ProgramOption {
	options := []cel.ProgramOption{cel.CustomDecoratorV2(exact), cel.CustomDecoratorV2(guard)}
	if e.ranges == nil {
		return options
	}
	// Starting a loop over a map sorts its keys, which CEL does not count.
	charge := func(s step) (step, error) {
		if !slices.Contains(e.ranges, s.ID()) {
			return s, nil
		}
		return interpreter.NewCall(s.ID(), rangeStep, rangeStep, []step{s}, func(args ...ref.Val) ref.Val { return args[0] }), nil
	}
	return append(options, cel.CustomDecoratorV2(charge), cel.CostTracking(meter{}), cel.CostLimit(MaxCost))
}

// products gives the cost of each function whose work or result can be the
// product of its arguments' sizes.
var products = map[string]func(args []ref.Val) int{
	"replace": func(args []ref.Val) int {
		text := textOf(args[0])
		return (len(text) + strings.Count(text, textOf(args[1]))*len(textOf(args[2]))) / bytesPerUnit
	},
	"join": func(args []ref.Val) int {
		return weigh(args[0]) + count(args[0])*len(textOf(args[len(args)-1]))/bytesPerUnit
	},
	"format":          func(args []ref.Val) int { return weigh(args[0]) + weigh(args[1]) },
	"json.encode":     func(args []ref.Val) int { return weigh(args[0]) },
	"indexOf":         searchCost,
	"lastIndexOf":     searchCost,
	"sets.contains":   setCost,
	"sets.equivalent": setCost,
	"sets.intersects": setCost,
	overloads.Matches: matchCost,
}

func searchCost(args []ref.Val) int { return weigh(args[0]) * weigh(args[1]) }
func setCost(args []ref.Val) int    { return count(args[0]) * weigh(args[1]) }

func matchCost(args []ref.Val) int {
	pattern := textOf(args[1])
	if len(pattern) > maxPattern {
		return MaxCost + 1
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return len(pattern)
	}
	program, _ := syntax.Compile(parsed.Simplify()) // it never fails
	return len(program.Inst) * weigh(args[0])
}

// guard refuses a call that would cost too much before it is made. CEL counts afterwards.
func guard(s step) (step, error) {
	call, is := s.(interpreter.InterpretableCall)
	if !is || products[call.Function()] == nil {
		return s, nil
	}
	name, args := call.Function(), call.Args()
	if literal, is := args[len(args)-1].(interpreter.InterpretableConst); is && name == overloads.Matches {
		return matchLiteral(call, textOf(literal.Value()))
	}
	run, err := implementation(name)
	return interpreter.NewCall(s.ID(), name, name, args, func(args ...ref.Val) ref.Val {
		if products[name](args) > MaxCost {
			return types.WrapErr(errCost)
		}
		return run(args...)
	}), err
}

// matchLiteral compiles its pattern once. The work then grows with the text alone.
func matchLiteral(call interpreter.InterpretableCall, pattern string) (step, error) {
	compiled, err := regexp.Compile(pattern)
	return interpreter.NewCall(call.ID(), literalMatch, literalMatch, call.Args(), func(args ...ref.Val) ref.Val {
		if text, is := args[0].(types.String); is {
			return types.Bool(compiled.MatchString(string(text)))
		}
		return types.NoSuchOverloadErr()
	}), err
}

// implementation is the library's own function of that name, for any of its overloads.
func implementation(name string) (func(...ref.Val) ref.Val, error) {
	bindings, err := language().Functions()[name].Bindings()
	for _, binding := range bindings {
		switch {
		case binding.Operator != name:
		case binding.Function != nil:
			return binding.Function, nil
		case binding.Unary != nil:
			return func(args ...ref.Val) ref.Val { return binding.Unary(args[0]) }, nil
		default:
			return func(args ...ref.Val) ref.Val {
				if !args[0].Type().HasTrait(binding.OperandTrait) {
					return types.NoSuchOverloadErr()
				}
				return binding.Binary(args[0], args[1])
			}, nil
		}
	}
	return nil, errors.Join(err, errors.New(name+" has no implementation"))
}

// meter charges a call by the values that it was given. CEL goes by their
// declared types, and so charges 1 for any call on a reply's data.
type meter struct{}

func (meter) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	if len(args) == 0 {
		return nil
	}
	cost := 1
	switch _, onMap := args[len(args)-1].(traits.Mapper); {
	case slices.ContainsFunc(args, types.IsError):
	case products[function] != nil:
		cost += products[function](args)
	case function == rangeStep && onMap, function == operators.In && !onMap:
		cost += weigh(args[len(args)-1])
	case function == operators.Equals, function == operators.NotEquals, function == "money":
		cost += weigh(args[0])
	case function == "split", function == "diff": // each byte may become a value
		cost += len(textOf(args[0])) + len(textOf(args[1]))
	default:
		for _, arg := range args {
			cost += len(textOf(arg)) / bytesPerUnit
		}
	}
	return new(uint64(cost))
}

// weigh is the cost of going through all of v. It stops counting past MaxCost.
func weigh(v ref.Val) int {
	weight := 1 + len(textOf(v))/bytesPerUnit
	switch v := v.(type) {
	case *types.Optional:
		if v.HasValue() {
			weight += weigh(v.GetValue())
		}
	case sorted:
		for it := v.Mapper.Iterator(); weight <= MaxCost && it.HasNext() == types.True; {
			key := it.Next()
			weight += weigh(key) + weigh(v.Get(key))
		}
	case traits.Lister:
		for it := v.Iterator(); weight <= MaxCost && it.HasNext() == types.True; {
			weight += weigh(it.Next())
		}
	}
	return weight
}

func textOf(v ref.Val) string {
	switch v := v.(type) {
	case types.String:
		return string(v)
	case types.Bytes:
		return string(v)
	}
	return ""
}

func count(v ref.Val) int {
	if list, is := v.(traits.Lister); is {
		return int(list.Size().(types.Int))
	}
	return 0
}
