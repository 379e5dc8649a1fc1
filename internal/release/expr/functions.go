package expr

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"sync"
	"unicode/utf8"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// baseEnv is the CEL environment with Doorsill's functions and no variables. The version of each extension is pinned,
// so that upgrading CEL cannot change what a contract means.
var baseEnv = sync.OnceValue(func() *cel.Env {
	env, err := cel.NewEnv(append(moneyFunctions(),
		cel.CustomTypeAdapter(adapter{}),
		cel.OptionalTypes(cel.OptionalTypesVersion(2)),
		cel.CrossTypeNumericComparisons(true),
		cel.EnableMacroCallTracking(),
		cel.ASTValidators(cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals(), cel.ValidateRegexLiterals()),
		ext.Strings(ext.StringsVersion(4), ext.StringsMaxPrecision(100)),
		ext.Encoders(ext.EncodersVersion(0)),
		ext.Sets(ext.SetsVersion(0)),
		ext.Bindings(ext.BindingsVersion(0)),
		cel.Function("json.encode", cel.Overload("json_encode", []*cel.Type{cel.DynType}, cel.StringType,
			cel.UnaryBinding(func(v ref.Val) ref.Val {
				plain, err := export(v)
				return valueOrError(types.String(canon.Bytes(plain)), err)
			}))),
		cel.Function("utf8.invalid", cel.Overload("utf8_invalid", []*cel.Type{cel.BytesType}, cel.StringType,
			cel.UnaryBinding(func(v ref.Val) ref.Val { return types.String(invalidUTF8Digest(v.(types.Bytes))) }))),
		textFunction("path.within", within),
		textFunction("diff", func(before, after string) (string, error) {
			return string(diff.Diff("before", []byte(before), "after", []byte(after))), nil
		}),
	)...)
	if err != nil {
		panic(err)
	}
	return env
})

func textFunction(name string, f func(a, b string) (string, error)) cel.EnvOption {
	return cel.Function(name, cel.Overload(name, []*cel.Type{cel.StringType, cel.StringType}, cel.StringType,
		cel.BinaryBinding(func(a, b ref.Val) ref.Val {
			text, err := f(string(a.(types.String)), string(b.(types.String)))
			return valueOrError(types.String(text), err)
		})))
}

// within returns the clean absolute form of a path, or an error if it is outside root. It looks only at the text, so it
// does not follow symbolic links.
func within(root, name string) (string, error) {
	root, full := path.Clean(root), path.Clean(name)
	if !path.IsAbs(full) {
		full = path.Join(root, full)
	}
	if name == "" || strings.ContainsRune(name, 0) || !strings.HasPrefix(full+"/", strings.TrimSuffix(root, "/")+"/") {
		return "", fmt.Errorf("%q is not a path within %s", name, root)
	}
	return full, nil
}

// WithFunction returns a copy of the scope with one more function, which takes and returns a string.
func (s *Scope) WithFunction(name string, f func(string) (string, error)) *Scope {
	more := s.With(nil)
	more.options = append(more.options, cel.Function(name, cel.Overload(name, []*cel.Type{cel.StringType}, cel.StringType,
		cel.UnaryBinding(func(v ref.Val) ref.Val {
			text, err := f(string(v.(types.String)))
			return valueOrError(types.String(text), err)
		}))))
	return more
}

// invalidUTF8Digest hashes each byte that is not valid UTF-8, with its offset. It returns "" if there is none. Together
// with the decoded text, the digest identifies the data. Unlike a hash of all the data, it cannot be used to confirm a
// guess at a secret in the text.
func invalidUTF8Digest(data []byte) string {
	if utf8.Valid(data) {
		return ""
	}
	digest := sha256.New()
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			_, _ = fmt.Fprintln(digest, at, data[at]) // Writing to a hash never fails.
		}
		at += size
	}
	return fmt.Sprintf("sha256:%x", digest.Sum(nil))
}
