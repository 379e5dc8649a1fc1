package expr

import (
	"fmt"
	"reflect"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

// moneyVal is an amount of money as a CEL value.
type moneyVal struct{ money.Money }

func (m moneyVal) Type() ref.Type { return moneyType }
func (m moneyVal) Value() any     { return m.Money }

func (m moneyVal) Equal(other ref.Val) ref.Val { return types.Bool(ref.Val(m) == other) }

func (m moneyVal) Get(field ref.Val) ref.Val {
	return sortedMap{types.NewStringInterfaceMap(adapter{}, m.Object())}.Get(field)
}

func (m moneyVal) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("money does not convert to %s", to)
}

func (m moneyVal) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.TypeType:
		return moneyType
	case types.StringType:
		return types.String(m.String())
	}
	return types.NewErr("money does not convert to %s; use .minor() or .value", to.TypeName())
}

func asMoney(v ref.Val) (money.Money, error) {
	if m, is := v.(moneyVal); is {
		return m.Money, nil
	}
	plain, err := export(v)
	if err != nil {
		return money.Money{}, err
	}
	return money.From(plain)
}

func moneyResult(m money.Money, err error) ref.Val { return valueOrError(moneyVal{m}, err) }

func moneyFunctions() []cel.EnvOption {
	one, two := []*cel.Type{moneyType}, []*cel.Type{moneyType, moneyType}
	options := []cel.EnvOption{
		cel.Function("money",
			cel.Overload("money_of", []*cel.Type{cel.DynType}, moneyType,
				cel.UnaryBinding(func(v ref.Val) ref.Val { return moneyResult(asMoney(v)) })),
			cel.Overload("money_in", []*cel.Type{cel.DynType, cel.StringType}, moneyType,
				cel.BinaryBinding(func(value, code ref.Val) ref.Val {
					plain, _ := export(value)
					return moneyResult(money.From(canon.Object{"value": plain, "currency": code.Value()}))
				}))),
		cel.Function("money.fromMinor", cel.Overload("money_from_minor", []*cel.Type{cel.IntType, cel.StringType}, moneyType,
			cel.BinaryBinding(func(minor, code ref.Val) ref.Val {
				return moneyResult(money.FromMinor(int64(minor.(types.Int)), string(code.(types.String))))
			}))),
		cel.Function("minor", cel.MemberOverload("money_minor", one, cel.IntType,
			cel.UnaryBinding(func(v ref.Val) ref.Val { return types.Int(v.(moneyVal).Minor()) }))),
		// These overloads are only declared here. exactSemantics supplies their implementations.
		cel.Function("string", cel.Overload("money_to_string", one, cel.StringType)),
		cel.Function(operators.Add, cel.Overload("add_money", two, moneyType)),
		cel.Function(operators.Subtract, cel.Overload("subtract_money", two, moneyType)),
	}
	for _, operator := range canon.Keys(orderings) {
		options = append(options, cel.Function(operator, cel.Overload(operator+"money", two, cel.BoolType)))
	}
	return options
}
