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

// maxCost limits the work of one evaluation. Each step costs 1, and so does each value or each 16 bytes of text that a
// step processes.
const maxCost = 1_000_000

const (
	bytesPerUnit = 16
	maxPattern   = 1000 // bytes, for a pattern that is not a literal
	rangeStep    = "@range"
	literalMatch = "@matches"
)

var errCost = errors.New("cost limit exceeded")

// programOptions returns the options that make arithmetic exact and enforce maxCost. Tracking the total cost is slow,
// so it is enabled only for an expression with a loop. Without one, each step runs at most once.
func (e *Expr) programOptions() []cel.ProgramOption {
	options := []cel.ProgramOption{cel.CustomDecoratorV2(exactSemantics), cel.CustomDecoratorV2(checkCostFirst)}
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
	return append(options, cel.CustomDecoratorV2(charge), cel.CostTracking(costEstimator{}), cel.CostLimit(maxCost))
}

// expensiveFunctions computes the cost of each function whose work or result can be as large as the product of its
// arguments' sizes.
var expensiveFunctions = map[string]func(args []ref.Val) int{
	"replace": func(args []ref.Val) int {
		text := textOf(args[0])
		return (len(text) + strings.Count(text, textOf(args[1]))*len(textOf(args[2]))) / bytesPerUnit
	},
	"join": func(args []ref.Val) int {
		return traversalCost(args[0]) + listSize(args[0])*len(textOf(args[len(args)-1]))/bytesPerUnit
	},
	"format":          func(args []ref.Val) int { return traversalCost(args[0]) + traversalCost(args[1]) },
	"json.encode":     func(args []ref.Val) int { return traversalCost(args[0]) },
	"indexOf":         searchCost,
	"lastIndexOf":     searchCost,
	"sets.contains":   setCost,
	"sets.equivalent": setCost,
	"sets.intersects": setCost,
	overloads.Matches: matchCost,
}

func searchCost(args []ref.Val) int { return traversalCost(args[0]) * traversalCost(args[1]) }
func setCost(args []ref.Val) int    { return listSize(args[0]) * traversalCost(args[1]) }

func matchCost(args []ref.Val) int {
	pattern := textOf(args[1])
	if len(pattern) > maxPattern {
		return maxCost + 1
	}
	parsed, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return len(pattern)
	}
	program, _ := syntax.Compile(parsed.Simplify()) // it never fails
	return len(program.Inst) * traversalCost(args[0])
}

// checkCostFirst makes an expensive call fail before it runs if it would exceed maxCost. CEL counts the cost only after
// a call.
func checkCostFirst(s step) (step, error) {
	call, is := s.(interpreter.InterpretableCall)
	if !is || expensiveFunctions[call.Function()] == nil {
		return s, nil
	}
	name, args := call.Function(), call.Args()
	if literal, is := args[len(args)-1].(interpreter.InterpretableConst); is && name == overloads.Matches {
		return matchLiteral(call, textOf(literal.Value()))
	}
	run, err := implementation(name)
	return interpreter.NewCall(s.ID(), name, name, args, func(args ...ref.Val) ref.Val {
		if expensiveFunctions[name](args) > maxCost {
			return types.WrapErr(errCost)
		}
		return run(args...)
	}), err
}

// matchLiteral compiles a literal regular expression once. The cost of a match then depends only on the text.
func matchLiteral(call interpreter.InterpretableCall, pattern string) (step, error) {
	compiled, err := regexp.Compile(pattern)
	return interpreter.NewCall(call.ID(), literalMatch, literalMatch, call.Args(), func(args ...ref.Val) ref.Val {
		if text, is := args[0].(types.String); is {
			return types.Bool(compiled.MatchString(string(text)))
		}
		return types.NoSuchOverloadErr()
	}), err
}

// implementation returns CEL's own implementation of a function, which dispatches to any of its overloads.
func implementation(name string) (func(...ref.Val) ref.Val, error) {
	bindings, err := baseEnv().Functions()[name].Bindings()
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

// costEstimator computes a call's cost from its actual arguments. CEL's default uses their declared types, so it
// charges 1 for any call on the untyped data of an answer.
type costEstimator struct{}

func (costEstimator) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	if len(args) == 0 {
		return nil
	}
	cost := 1
	switch _, onMap := args[len(args)-1].(traits.Mapper); {
	case slices.ContainsFunc(args, types.IsError):
	case expensiveFunctions[function] != nil:
		cost += expensiveFunctions[function](args)
	case function == rangeStep && onMap, function == operators.In && !onMap:
		cost += traversalCost(args[len(args)-1])
	case function == operators.Equals, function == operators.NotEquals, function == "money":
		cost += traversalCost(args[0])
	case function == "split", function == "diff": // each byte may become a value
		cost += len(textOf(args[0])) + len(textOf(args[1]))
	default:
		for _, arg := range args {
			cost += len(textOf(arg)) / bytesPerUnit
		}
	}
	return new(uint64(cost))
}

// traversalCost returns the cost of visiting every part of v. It stops counting once that exceeds maxCost.
func traversalCost(v ref.Val) int {
	weight := 1 + len(textOf(v))/bytesPerUnit
	switch v := v.(type) {
	case *types.Optional:
		if v.HasValue() {
			weight += traversalCost(v.GetValue())
		}
	case sortedMap:
		for it := v.Mapper.Iterator(); weight <= maxCost && it.HasNext() == types.True; {
			key := it.Next()
			weight += traversalCost(key) + traversalCost(v.Get(key))
		}
	case traits.Lister:
		for it := v.Iterator(); weight <= maxCost && it.HasNext() == types.True; {
			weight += traversalCost(it.Next())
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

func listSize(v ref.Val) int {
	if list, is := v.(traits.Lister); is {
		return int(list.Size().(types.Int))
	}
	return 0
}
