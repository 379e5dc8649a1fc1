package kernel

import (
	"bytes"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// SameOutcome reports whether two decisions of one proposal come to the same: the verdict, the reason codes and
// the approvals that are needed. The order of those and the names of rules make no difference to what happens.
func SameOutcome(a, b api.Ruled) bool {
	set := func(r api.Ruled) []api.Code { return canon.Distinct(r.Reasons) }
	return a.Decision == b.Decision && a.Duplicate == b.Duplicate && slices.Equal(set(a), set(b)) && bytes.Equal(encodeQuorums(a.Quorums), encodeQuorums(b.Quorums))
}

func encodeQuorums(quorums []api.Quorum) []byte {
	var all []any
	for _, q := range quorums {
		q.Rule = ""
		all = append(all, q)
	}
	return canon.Bytes(canon.Set(all))
}
