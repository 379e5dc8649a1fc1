package expr

import (
	"fmt"
	"reflect"
	"strconv"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"github.com/cockroachdb/apd/v3"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// decimal replaces CEL's double with an exact number. A whole number that fits in an int64 is always a CEL int instead,
// whatever its declared type. Each number thus has one representation, and CEL's own equality, which it uses inside
// lists, stays correct.
type decimal struct{ *apd.Decimal }

// Division is rounded to 34 digits, as in a decimal128. The other operations have enough precision to be exact.
var (
	exactContext    = apd.BaseContext.WithPrecision(4 * canon.MaxDigits)
	divisionContext = apd.BaseContext.WithPrecision(34)
)

func parseNumber(text string) ref.Val {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(whole)
	}
	if _, err := canon.Reduce(canon.Number(text)); err != nil {
		return types.WrapErr(err)
	}
	d, _, err := apd.NewFromString(text)
	return number(d, err)
}

func number(d *apd.Decimal, err error) ref.Val {
	if err != nil {
		return types.WrapErr(err)
	}
	if whole, err := d.Int64(); err == nil {
		return types.Int(whole)
	}
	return decimal{d}
}

func asDecimal(v ref.Val) (*apd.Decimal, bool) {
	switch v := v.(type) {
	case decimal:
		return v.Decimal, true
	case types.Int:
		return apd.New(int64(v), 0), true
	case types.Uint:
		return apd.NewWithBigInt(new(apd.BigInt).SetUint64(uint64(v)), 0), true
	}
	return nil, false
}

func (d decimal) Type() ref.Type { return types.DoubleType }
func (d decimal) Value() any     { return canon.Number(d.String()) }

func (d decimal) Negate() ref.Val { return number(new(apd.Decimal).Neg(d.Decimal), nil) }

func (d decimal) Equal(other ref.Val) ref.Val {
	o, is := asDecimal(other)
	return types.Bool(is && d.Cmp(o) == 0)
}

func (d decimal) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("a decimal does not convert to %s", to)
}

func (d decimal) ConvertToType(to ref.Type) ref.Val {
	switch to {
	case types.TypeType:
		return types.DoubleType
	case types.StringType:
		text, err := canon.Reduce(canon.Number(d.String()))
		return valueOrError(types.String(text), err)
	case types.IntType:
		var whole, fraction apd.Decimal
		d.Modf(&whole, &fraction)
		truncated, err := whole.Int64()
		return valueOrError(types.Int(truncated), err)
	}
	return types.NewErr("a decimal does not convert to %s", to.TypeName())
}

// valueOrError returns v, or err as a CEL error.
func valueOrError(v ref.Val, err error) ref.Val {
	if err != nil {
		return types.WrapErr(err)
	}
	return v
}
