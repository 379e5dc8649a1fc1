package contract

import (
	"maps"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// errorAnswer is an answer to one of a readback's calls that is not ok, or that reports an error in its body.
type errorAnswer struct {
	read     string // the name under reads, or empty for the readback's own call
	result   canon.Object
	notFound bool
	// inSuccess is true if the call was ok, and only the body reports the error.
	inSuccess bool
}

// errorAnswers returns a list with the call's answer if that is an error, and nil otherwise.
func (c *Contract) errorAnswers(f *fetch, got fetched) []errorAnswer {
	result, _ := got.vars["result"].(canon.Object)
	inSuccess := got.ok && f.ok == nil && !f.scans && c.reportsError(result["body"], nil)
	if got.ok && !inSuccess {
		return nil
	}
	return []errorAnswer{{f.name, result, f.isNotFound(got), inSuccess}}
}

// isFalseFinding reports whether the conditions reach a finding only because an error lacks the data that they look
// for, as `!has(result.body.key)` does on a 403. A finding is false if it depends on this answer, and the conditions
// reach the same finding when the answer's content is blanked out.
func (e errorAnswer) isFalseFinding(finding Finding, vars expr.Vars, tests []condition[Finding]) bool {
	if e.notFound && finding == Absent || e.inSuccess && (finding == Pending || finding == Rejected) {
		return false
	}
	if without, _ := firstTrue(e.substitute(vars, nil), tests...); without == finding {
		return false
	}
	const success, unknownError = 200, 599
	blank := blankOut(e.result, unknownError).(canon.Object)
	if e.notFound { // "Not found" is real information, so a finding may depend on `!result.ok`.
		blank = blankOut(e.result, success).(canon.Object)
		blank["ok"] = true
	}
	same, _ := firstTrue(e.substitute(vars, blank), tests...)
	return same == finding
}

// substitute returns a copy of vars with result in place of this answer. If result is nil, any expression that uses the
// answer fails.
func (e errorAnswer) substitute(vars expr.Vars, result canon.Object) expr.Vars {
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

// blankOut returns a value with the same fields, in which every string and list is empty and every number is code.
func blankOut(value any, code int64) any {
	switch value := value.(type) {
	case canon.Object:
		fields := canon.Object{}
		for name, field := range value {
			fields[name] = blankOut(field, code)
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
