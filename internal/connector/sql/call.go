package sql

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

// call is a validated request.
type call struct {
	statement string
	read      bool
	params    []any
	maxRows   int64
	commitIf  canon.Object
}

var errOneStatement = errors.New("needs exactly one of query, which reads, and exec, which changes")

func readCall(request canon.Object) (c call, err error) {
	query, reads := request["query"].(string)
	exec, changes := request["exec"].(string)
	if reads == changes {
		return c, errOneStatement
	}
	c = call{statement: query + exec, read: reads, maxRows: math.MaxInt64}
	c.params, _ = request["params"].([]any)
	for i, param := range c.params {
		// Using only the value would lose the currency, and SQLite would treat the JSON as zero in arithmetic.
		if _, is := param.(canon.Object); is {
			if _, err := money.From(param); err == nil {
				return c, fmt.Errorf("params: $%d is money; pass its .value or .minor(), and its .currency", i+1)
			}
		}
	}
	if limit, given := request["max_rows"]; given {
		c.maxRows, err = strconv.ParseInt(canon.Text(limit), 10, 64)
		if err != nil || c.maxRows < 0 {
			return c, errors.New("max_rows: must be a whole number, zero or more")
		}
	}
	if condition, given := request["commit_if"]; given {
		c.commitIf, _ = condition.(canon.Object)
		if c.commitIf == nil {
			return c, errors.New("commit_if: is not a rendered condition")
		}
	}
	return c, nil
}

// needsRow reports whether the call must match at least one row. An UPDATE that matches none has not made its change,
// as when the version in its WHERE clause is stale.
func (c call) needsRow() bool {
	words := tokens(c.statement)
	return !c.read && c.commitIf == nil && len(words) > 0 && words[0] == "update"
}

// checkParamCount compares the call's parameters with the number that the database found in the statement.
func (c call) checkParamCount(count int) error {
	if count != len(c.params) {
		return refusal{badParameter, fmt.Sprintf("params needs a value for each parameter: it has %d of %d", len(c.params), count)}
	}
	return nil
}
