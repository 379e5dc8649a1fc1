package sql

import (
	"fmt"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// rows gathers what a statement returns. Past a limit it refuses, so an answer is whole or is none.
type rows struct {
	all  []any
	most int64
	room int // in bytes of JSON
}

var errLongReply = refusal{limitExceeded, "the rows are larger than max_reply"}

func (r *rows) add(names []string, value func(column int) (any, error)) (err error) {
	if int64(len(r.all)) == r.most {
		return refusal{tooManyRows, fmt.Sprintf("the statement returns more rows than max_rows, which is %d", r.most)}
	}
	row := make(canon.Object, len(names))
	r.room -= len("{},")
	for i, name := range names {
		if row[name], err = value(i); err != nil {
			return err
		}
		r.room -= len(name) + len(`"":,`) + len(canon.Bytes(row[name]))
		if r.room < 0 {
			break
		}
	}
	if r.room < 0 {
		return errLongReply
	}
	r.all = append(r.all, row)
	return nil
}

// columns names a statement's columns. One that hid another would lose data, so that is refused.
func columns(count int, name func(column int) string) ([]string, error) {
	names, seen := make([]string, count), map[string]bool{}
	for i := range names {
		names[i] = name(i)
		if seen[names[i]] {
			return nil, refusal{duplicateColumn, fmt.Sprintf("two columns are named %.60q; rename one with AS", names[i])}
		}
		seen[names[i]] = true
	}
	return names, nil
}

// number is exact. What JSON has no number for, such as NaN, stays text.
func number(text string) any {
	if n, err := canon.Reduce(canon.Number(text)); err == nil {
		return n
	}
	return text
}
