package sql

import (
	"fmt"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// rows collects what a statement returns. It fails when a limit is exceeded, so an answer is never truncated.
type rows struct {
	all       []any
	maxRows   int64
	bytesLeft int // how many more bytes of JSON are allowed
}

var errLongReply = refusal{limitExceeded, "the rows are larger than max_reply"}

func (r *rows) add(names []string, value func(column int) (any, error)) (err error) {
	if int64(len(r.all)) == r.maxRows {
		return refusal{tooManyRows, fmt.Sprintf("the statement returns more rows than max_rows, which is %d", r.maxRows)}
	}
	row := make(canon.Object, len(names))
	r.bytesLeft -= len("{},")
	for i, name := range names {
		if row[name], err = value(i); err != nil {
			return err
		}
		r.bytesLeft -= len(name) + len(`"":,`) + len(canon.Bytes(row[name]))
		if r.bytesLeft < 0 {
			break
		}
	}
	if r.bytesLeft < 0 {
		return errLongReply
	}
	r.all = append(r.all, row)
	return nil
}

// columns returns a statement's column names. It rejects duplicates, since one column would overwrite the other.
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

// number converts text to an exact JSON number. Anything else, such as NaN, stays as text.
func number(text string) any {
	if n, err := canon.Reduce(canon.Number(text)); err == nil {
		return n
	}
	return text
}
