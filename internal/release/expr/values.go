package expr

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

// Vars holds the values of a scope's variables. Each is a [canon] value, which may also contain money, times and
// []string.
type Vars map[string]any

// With returns a copy of v with one variable added or replaced.
func (v Vars) With(name string, value any) Vars {
	more := make(Vars, len(v)+1)
	maps.Copy(more, v)
	more[name] = value
	return more
}

// None is an optional without a value.
var None any = types.OptionalNone

// Some returns an optional that holds v.
func Some(v any) any { return types.OptionalOf(adapter{}.NativeToValue(v)) }

// errAbsent means that a value is an empty optional.
var errAbsent = errors.New("the value is absent")

// adapter converts Go values to CEL values.
type adapter struct{}

func (a adapter) NativeToValue(v any) ref.Val {
	switch v := v.(type) {
	case ref.Val:
		return v
	case nil:
		return types.NullValue
	case string:
		return types.String(v)
	case canon.Number:
		return parseNumber(string(v))
	case money.Money:
		return moneyVal{v}
	case canon.Object:
		return sortedMap{types.NewStringInterfaceMap(a, v)}
	case []any:
		return types.NewDynamicList(a, v)
	case []string:
		return types.NewStringList(a, v)
	}
	return types.DefaultTypeAdapter.NativeToValue(v)
}

// sortedMap is a map that is iterated in key order, so that evaluation is deterministic.
type sortedMap struct{ traits.Mapper }

func (m sortedMap) Iterator() traits.Iterator {
	keys := items(m.Mapper)
	slices.SortFunc(keys, func(a, b ref.Val) int { return strings.Compare(keyText(a), keyText(b)) })
	return types.NewRefValList(adapter{}, keys).Iterator()
}

func keyText(key ref.Val) string {
	if text, is := key.(types.String); is {
		return string(text)
	}
	return fmt.Sprint(key.Value())
}

func items(v traits.Iterable) (all []ref.Val) {
	for it := v.Iterator(); it.HasNext() == types.True; {
		all = append(all, it.Next())
	}
	return all
}

// export converts a CEL value to a [canon] value. Empty optionals inside lists and maps are omitted.
func export(v ref.Val) (any, error) {
	switch v := v.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.String:
		return v.Value(), nil
	case types.Int:
		return canon.Int(int64(v)), nil
	case types.Uint:
		return canon.Number(strconv.FormatUint(uint64(v), 10)), nil
	case decimal:
		return canon.Reduce(canon.Number(v.String()))
	case moneyVal:
		return v.Object(), nil
	case types.Bytes:
		return base64.StdEncoding.EncodeToString(v), nil
	case types.Timestamp:
		return v.UTC().Format(time.RFC3339Nano), nil
	case types.Duration:
		return v.String(), nil
	case *types.Optional:
		if !v.HasValue() {
			return nil, errAbsent
		}
		return export(v.GetValue())
	case *types.Err:
		return nil, v
	case traits.Lister:
		return exportList(v)
	case traits.Mapper:
		return exportMap(v)
	}
	return nil, fmt.Errorf("a value of type %s cannot be written as JSON", v.Type().TypeName())
}

func exportList(v traits.Lister) (any, error) {
	list := []any{}
	for _, item := range items(v) {
		switch value, err := export(item); {
		case err == nil:
			list = append(list, value)
		case !errors.Is(err, errAbsent):
			return nil, err
		}
	}
	return list, nil
}

func exportMap(v traits.Mapper) (any, error) {
	object := canon.Object{}
	for _, key := range items(v) {
		switch value, err := export(v.Get(key)); {
		case err == nil:
			object[keyText(key)] = value
		case !errors.Is(err, errAbsent):
			return nil, err
		}
	}
	return object, nil
}
