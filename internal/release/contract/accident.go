package contract

import (
	"maps"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// errorAnswer is the answer to one of a readback's calls that is not ok, or that has an error inside it.
type errorAnswer struct {
	read     string // the name under reads, or empty for the readback's own call
	result   canon.Object
	notFound bool
	// inSuccess says that only the body reports the error.
	inSuccess bool
}

// errorAnswers lists the answer of a call, if it is an error.
func (r *readback) errorAnswers(name string, f *fetch, got fetched) []errorAnswer {
	result, _ := got.vars["result"].(canon.Object)
	inSuccess := got.ok && f.ok == nil && !f.scans && r.reportsError(result["body"], nil)
	if got.ok && !inSuccess {
		return nil
	}
	return []errorAnswer{{name, result, f.kind.NotFound != nil && f.kind.NotFound(result), inSuccess}}
}

// isAccident reports whether the conditions reach a finding only because an error lacks what they look for, as
// `!has(result.body.key)` does on a 403. That is so if they need the answer, and reach the same finding on one that says nothing.
func (e errorAnswer) isAccident(finding Finding, vars expr.Vars, tests []test[Finding]) bool {
	if e.notFound && finding == Absent || e.inSuccess && (finding == Pending || finding == Rejected) {
		return false
	}
	if without, _ := first(e.replaced(vars, nil), tests...); without == finding {
		return false
	}
	const success, unknownError = 200, 599
	blank := blanked(e.result, unknownError).(canon.Object)
	if e.notFound { // that it is not ok says something, so `!result.ok` may rest on it
		blank = blanked(e.result, success).(canon.Object)
		blank["ok"] = true
	}
	same, _ := first(e.replaced(vars, blank), tests...)
	return same == finding
}

// replaced is vars with another answer in this one's place. With nil, any use of the answer fails.
func (e errorAnswer) replaced(vars expr.Vars, result canon.Object) expr.Vars {
	vars = maps.Clone(vars)
	holder, name := map[string]any(vars), "result"
	if e.read != "" {
		holder, name = maps.Clone(vars["reads"].(canon.Object)), e.read
		vars["reads"] = holder
	}
	holder[name] = result
	if result == nil {
		delete(holder, name)
	}
	return vars
}

// blanked has the fields of a value, with each text and list empty and code for each number.
func blanked(value any, code int64) any {
	switch value := value.(type) {
	case canon.Object:
		fields := canon.Object{}
		for name, field := range value {
			fields[name] = blanked(field, code)
		}
		return fields
	case []any:
		return []any{}
	case string:
		return ""
	case canon.Number:
		return canon.Int(code)
	}
	return value
}
