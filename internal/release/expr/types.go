// Package expr implements the expression language: type-checked CEL with exact numbers and money, and the ${{ }}
// templates that embed it in values. Evaluation does no I/O, is deterministic, and is limited by maxCost. The package
// does not know what the variables mean.
//
// Start at [Scope], which declares the variables, and compiles an [Expr] or a [Template].
package expr

import (
	"cmp"
	"maps"
	"time"

	"cel.dev/cel-go/common/types"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Type is the static type of a value.
type Type struct {
	leaf   *types.Type
	fields Fields
	open   bool
	hidden map[string]string // the reason for each field that Without removed
	elem   *Type
	wrap   func(elem *types.Type) *types.Type
}

// Fields maps the fields of an object, or the variables of a scope, to their types.
type Fields map[string]*Type

var moneyType = types.NewObjectType("Money")

// The scalar types, and Any for a value that is not type-checked.
var (
	Any    = &Type{leaf: types.DynType}
	Bool   = &Type{leaf: types.BoolType}
	Int    = &Type{leaf: types.IntType}
	Number = &Type{leaf: types.DoubleType}
	String = &Type{leaf: types.StringType}
	Time   = &Type{leaf: types.TimestampType}
	Money  = &Type{leaf: moneyType}
)

// Object returns the type of an object with exactly these fields. A misspelled field is a compile error.
func Object(fields Fields) *Type { return &Type{fields: fields} }

// OpenObject returns the type of an object that has these fields, and may have others of any type.
func OpenObject(fields Fields) *Type { return &Type{fields: fields, open: true} }

// List returns the type of a list of elem.
func List(elem *Type) *Type { return &Type{elem: elem, wrap: types.NewListType} }

// Map returns the type of a map from strings to elem.
func Map(elem *Type) *Type {
	return &Type{elem: elem, wrap: func(t *types.Type) *types.Type { return types.NewMapType(types.StringType, t) }}
}

// Optional returns the type of a value that may be absent. Set such a variable with [Some] or [None].
func Optional(elem *Type) *Type { return &Type{elem: elem, wrap: types.NewOptionalType} }

// With returns an object type with these fields added. An existing field keeps its type.
func (t *Type) With(fields Fields) *Type {
	all := maps.Clone(fields)
	maps.Copy(all, t.fields)
	return &Type{fields: all, open: t.open || t == Any}
}

// Without returns an object type with one field removed. Using that field is an error, whose message includes why.
func (t *Type) Without(field, why string) *Type {
	less := &Type{fields: maps.Clone(t.fields), open: t.open, hidden: map[string]string{field: why}}
	maps.Copy(less.hidden, t.hidden)
	delete(less.fields, field)
	return less
}

// Member returns the type of an object's field, or nil if it cannot have that field. It also looks into the values of
// a map and the items of a list.
func (t *Type) Member(name string) *Type {
	switch {
	case t.elem != nil && t.wrap(types.DynType).Kind() == types.MapKind:
		return t.elem
	case t.elem != nil:
		return t.elem.Member(name)
	case t == Any || t.open:
		return cmp.Or(t.fields[name], Any)
	}
	return t.fields[name]
}

// Revive returns a copy of a JSON value in which money and times are parsed, wherever the type says that they are. A
// part that does not match the type is left as it is.
func (t *Type) Revive(v any) any {
	switch t {
	case nil, Any:
		return v
	case Money:
		if amount, err := money.From(v); err == nil {
			return amount
		}
	case Time:
		if at, err := time.Parse(time.RFC3339Nano, canon.Text(v)); err == nil {
			return at
		}
	}
	switch v := v.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = t.elem.Revive(item)
		}
		return items
	case canon.Object:
		object := make(canon.Object, len(v))
		for key, value := range v {
			object[key] = cmp.Or(t.fields[key], t.elem).Revive(value)
		}
		return object
	}
	return v
}

// provider tells CEL's type checker about the object types of one scope.
type provider struct {
	types.Provider
	objects map[string]map[string]*types.Type
	of      map[string]*Type
	hints   map[string]string // the hint for each unknown field that the checker asked about
}

func newProvider(base types.Provider) *provider {
	objects := map[string]map[string]*types.Type{moneyType.TypeName(): {"currency": types.StringType, "value": types.StringType}}
	return &provider{base, objects, map[string]*Type{moneyType.TypeName(): Money}, map[string]string{}}
}

func (p *provider) declare(path string, t *Type) *types.Type {
	switch {
	case t.leaf != nil:
		return t.leaf
	case t.elem != nil:
		return t.wrap(p.declare(path+"[]", t.elem))
	}
	name, fields := "object("+path+")", map[string]*types.Type{}
	for field, fieldType := range t.fields {
		fields[field] = p.declare(path+"."+field, fieldType)
	}
	p.objects[name], p.of[name] = fields, t
	return types.NewObjectType(name)
}

func (p *provider) FindStructType(name string) (*types.Type, bool) {
	if _, ours := p.objects[name]; ours {
		return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
	}
	return nil, false
}

func (p *provider) FindStructFieldType(name, field string) (*types.FieldType, bool) {
	switch fieldType, object := p.objects[name][field], p.of[name]; {
	case fieldType != nil:
		return &types.FieldType{Type: fieldType}, true
	case object == nil:
	case object.open:
		return &types.FieldType{Type: types.DynType}, true
	default:
		p.hints[field] = cmp.Or(object.hidden[field], yamlfile.Suggest(field, canon.Keys(p.objects[name])))
	}
	return nil, false
}
