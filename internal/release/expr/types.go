// Package expr owns the expression language: typed CEL with exact numbers and
// money, and the ${{ }} templates that embed it in values. Evaluation is pure
// and bounded. The package does not know what its variables stand for.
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

// Type is what the checker knows of a value.
type Type struct {
	leaf   *types.Type
	fields Fields
	open   bool
	hidden map[string]string // why each field that was taken away is not there
	elem   *Type
	wrap   func(elem *types.Type) *types.Type
}

// Fields names the types of an object's fields, or of a scope's variables.
type Fields map[string]*Type

var moneyType = types.NewObjectType("Money")

// The types that hold no others.
var (
	Any    = &Type{leaf: types.DynType}
	Bool   = &Type{leaf: types.BoolType}
	Int    = &Type{leaf: types.IntType}
	Number = &Type{leaf: types.DoubleType}
	String = &Type{leaf: types.StringType}
	Time   = &Type{leaf: types.TimestampType}
	Money  = &Type{leaf: moneyType}
)

// Object has these fields and no others, so a misspelt one is a fault at load.
func Object(fields Fields) *Type { return &Type{fields: fields} }

// OpenObject has these fields, and may have others of any type.
func OpenObject(fields Fields) *Type { return &Type{fields: fields, open: true} }

// List holds items of one type.
func List(elem *Type) *Type { return &Type{elem: elem, wrap: types.NewListType} }

// Map goes from strings to one type.
func Map(elem *Type) *Type {
	return &Type{elem: elem, wrap: func(t *types.Type) *types.Type { return types.NewMapType(types.StringType, t) }}
}

// Optional may hold a value. Its variable is given as [Some] or [None].
func Optional(elem *Type) *Type { return &Type{elem: elem, wrap: types.NewOptionalType} }

// With is an object with these fields too.
func (t *Type) With(fields Fields) *Type {
	all := maps.Clone(fields)
	maps.Copy(all, t.fields)
	return &Type{fields: all, open: t.open || t == Any}
}

// Without is an object less one field. A use of that field is a fault that says why.
func (t *Type) Without(field, why string) *Type {
	less := &Type{fields: maps.Clone(t.fields), open: t.open, hidden: map[string]string{field: why}}
	maps.Copy(less.hidden, t.hidden)
	delete(less.fields, field)
	return less
}

// Member is Field, but it also finds a map's values and the fields of a list's items.
func (t *Type) Member(name string) *Type {
	switch {
	case t.elem == nil:
		return t.Field(name)
	case t.wrap(types.DynType).Kind() == types.MapKind:
		return t.elem
	}
	return t.elem.Member(name)
}

// Field is the type of an object's field, or nil if it has none of that name.
func (t *Type) Field(name string) *Type {
	if field := t.fields[name]; field != nil || t != Any && !t.open {
		return field
	}
	return Any
}

// Revive gives a JSON value back the money and times that its type has. What
// does not fit the type is left as it is, and so is v.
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
			if t.fields != nil {
				object[key] = t.fields[key].Revive(value)
			} else {
				object[key] = t.elem.Revive(value)
			}
		}
		return object
	}
	return v
}

// provider tells the checker the fields of one scope's objects.
type provider struct {
	types.Provider
	objects map[string]map[string]*types.Type
	of      map[string]*Type
	hints   map[string]string // for each field that was looked for in vain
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
