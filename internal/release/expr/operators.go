package expr

import (
	"cmp"
	"strconv"

	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
	"github.com/cockroachdb/apd/v3"

	"github.com/doorsill/doorsill/internal/base/money"
)

type step = interpreter.InterpretableV2

// exactSemantics is a CEL decorator. It replaces each step of a program that would use floating point, ignore a
// currency, or iterate over a map in random order.
func exactSemantics(s step) (step, error) {
	switch s := s.(type) {
	case interpreter.InterpretableConst:
		// checkLiteral has verified that the shortest form of this float has the digits that were written.
		if literal, is := s.Value().(types.Double); is {
			return interpreter.NewConstValue(s.ID(), parseNumber(strconv.FormatFloat(float64(literal), 'g', -1, 64))), nil
		}
	case interpreter.InterpretableConstructor:
		if s.Type() == types.MapType {
			return interpreter.NewCall(s.ID(), "sorted", "sorted", []step{s}, func(args ...ref.Val) ref.Val {
				return sortedMap{args[0].(traits.Mapper)}
			}), nil
		}
	case interpreter.InterpretableCall:
		if operator := operatorFor(s); operator != nil {
			return interpreter.NewCall(s.ID(), s.Function(), s.OverloadID(), s.Args(), operator), nil
		}
		return foldMoney(s)
	}
	return s, nil
}

// foldMoney parses a literal such as money("1000 GBP") at compile time, so that an invalid one is reported on loading.
func foldMoney(call interpreter.InterpretableCall) (step, error) {
	if call.Function() != "money" || len(call.Args()) != 1 {
		return call, nil
	}
	literal, is := call.Args()[0].(interpreter.InterpretableConst)
	if !is {
		return call, nil
	}
	amount, err := asMoney(literal.Value())
	return interpreter.NewConstValue(call.ID(), moneyVal{amount}), err
}

var orderings = map[string]func(order types.Int) bool{
	operators.Less:          func(order types.Int) bool { return order < 0 },
	operators.LessEquals:    func(order types.Int) bool { return order <= 0 },
	operators.Greater:       func(order types.Int) bool { return order > 0 },
	operators.GreaterEquals: func(order types.Int) bool { return order >= 0 },
}

// operatorFor returns the exact implementation of a call, or nil to keep CEL's own.
func operatorFor(call interpreter.InterpretableCall) func(args ...ref.Val) ref.Val {
	name := call.Function()
	if holds := orderings[name]; holds != nil {
		return func(args ...ref.Val) ref.Val { return testOrder(compare(args[0], args[1]), holds) }
	}
	if sum, is := arithmetic[name]; is {
		// 5.0 / 2.0 must be 2.5, although both operands are represented as ints.
		asDecimals := call.OverloadID() == overloads.DivideDouble || call.OverloadID() == overloads.MultiplyDouble
		return func(args ...ref.Val) ref.Val { return sum.apply(args[0], args[1], asDecimals) }
	}
	switch name {
	case operators.Equals, operators.NotEquals:
		return func(args ...ref.Val) ref.Val { return equal(args[0], args[1], name == operators.Equals) }
	case overloads.TypeConvertString:
		return func(args ...ref.Val) ref.Val { return args[0].ConvertToType(types.StringType) }
	case overloads.TypeConvertInt:
		return func(args ...ref.Val) ref.Val { return args[0].ConvertToType(types.IntType) }
	case overloads.TypeConvertDouble:
		return func(args ...ref.Val) ref.Val {
			text := args[0].ConvertToType(types.StringType)
			if text, is := text.(types.String); is {
				return parseNumber(string(text))
			}
			return text
		}
	}
	return nil
}

// testOrder applies a comparison to the result of compare, or passes on its error.
func testOrder(order ref.Val, holds func(types.Int) bool) ref.Val {
	if order, is := order.(types.Int); is {
		return types.Bool(holds(order))
	}
	return order
}

// either reports whether a or b has the type T.
func either[T ref.Val](a, b ref.Val) bool {
	_, first := a.(T)
	_, second := b.(T)
	return first || second
}

func bothMoney(a, b ref.Val) (x, y money.Money, err error) {
	x, errX := asMoney(a)
	y, errY := asMoney(b)
	return x, y, cmp.Or(errX, errY)
}

func bothDecimal(a, b ref.Val) (x, y *apd.Decimal, both bool) {
	x, isX := asDecimal(a)
	y, isY := asDecimal(b)
	return x, y, isX && isY
}

func compare(a, b ref.Val) ref.Val {
	if either[moneyVal](a, b) {
		x, y, err := bothMoney(a, b)
		order, mismatch := x.Compare(y)
		return valueOrError(types.Int(order), cmp.Or(err, mismatch))
	}
	if x, y, both := bothDecimal(a, b); both {
		return types.Int(x.Cmp(y))
	}
	if comparer, is := a.(traits.Comparer); is && a.Type() == b.Type() {
		return comparer.Compare(b)
	}
	return types.NewErr("cannot compare %s with %s", a.Type().TypeName(), b.Type().TypeName())
}

func equal(a, b ref.Val, wanted bool) ref.Val {
	if either[moneyVal](a, b) && !either[types.Null](a, b) {
		return testOrder(compare(a, b), func(order types.Int) bool { return (order == 0) == wanted })
	}
	return types.Bool((types.Equal(a, b) == types.True) == wanted)
}

// operation holds the implementation of one arithmetic operator for each kind of operand.
type operation struct {
	money   func(a, b money.Money) (money.Money, error)
	decimal func(out, a, b *apd.Decimal) (apd.Condition, error)
	other   func(a, b ref.Val) ref.Val
}

var arithmetic = map[string]operation{
	operators.Add:      {money.Money.Add, exactContext.Add, builtin(traits.Adder.Add)},
	operators.Subtract: {money.Money.Sub, exactContext.Sub, builtin(traits.Subtractor.Subtract)},
	operators.Multiply: {nil, exactContext.Mul, builtin(traits.Multiplier.Multiply)},
	operators.Divide:   {nil, divisionContext.Quo, builtin(traits.Divider.Divide)},
}

func builtin[T any](method func(T, ref.Val) ref.Val) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if receiver, is := a.(T); is {
			return method(receiver, b)
		}
		return types.NewErr("this arithmetic is not defined for %s and %s", a.Type().TypeName(), b.Type().TypeName())
	}
}

func (o operation) apply(a, b ref.Val, asDecimals bool) ref.Val {
	if o.money != nil && either[moneyVal](a, b) {
		x, y, err := bothMoney(a, b)
		sum, mismatch := o.money(x, y)
		return moneyResult(sum, cmp.Or(err, mismatch))
	}
	if asDecimals || either[decimal](a, b) {
		if x, y, both := bothDecimal(a, b); both {
			out := new(apd.Decimal)
			_, err := o.decimal(out, x, y)
			return number(out, err)
		}
	}
	return o.other(a, b)
}
