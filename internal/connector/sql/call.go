package sql

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

// call is a request that has been checked.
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
		// Its value alone would turn yen into pounds, and SQLite would reckon with its JSON as zero.
		if _, is := param.(canon.Object); is {
			if _, err := money.From(param); err == nil {
				return c, fmt.Errorf("params: $%d is money; pass its .value or .minor(), and its .currency", i+1)
			}
		}
	}
	if most, given := request["max_rows"]; given {
		c.maxRows, err = strconv.ParseInt(canon.Text(most), 10, 64)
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

// needsRow reports whether matching no row means that the change was not made, as when a version in its WHERE has moved.
func (c call) needsRow() bool {
	words := tokens(c.statement)
	return !c.read && c.commitIf == nil && len(words) > 0 && words[0] == "update"
}

// takes holds the parameters to the number that the database found in the statement.
func (c call) takes(count int) error {
	if count != len(c.params) {
		return refusal{badParameter, fmt.Sprintf("params needs a value for each parameter: it has %d of %d", len(c.params), count)}
	}
	return nil
}
