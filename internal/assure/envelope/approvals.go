package envelope

import (
	"bytes"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// checkApprovals checks the envelope's approvals against i, the intent that the kernel rebuilt from the envelope. An
// approval counts only if it is for the digest of i. The digests stated in the envelope cannot be trusted, because they
// could have been edited together with the arguments.
func (c *check) checkApprovals(i *kernel.Intent, action *release.Action, facts kernel.Facts) {
	i.CreatedAt, i.Undoes = c.Identity.CreatedAt, c.Identity.Compensates
	request, err := action.Request(i.Vars(action.Contract, c.At))
	if err != nil {
		c.addReason(api.InvalidArguments, "the request cannot be built: %v", err)
		return
	}
	i.Binding.Request, i.Binding.Salt = request, c.Identity.Salt
	// A rule that uses history cannot match in a dry run, so keep the quorums that the same release required.
	if c.Action.Release == c.release.Digest {
		for _, q := range c.Authority.Quorums {
			if !slices.Contains(i.Quorums, q) {
				i.Quorums = append(i.Quorums, q)
			}
		}
	}
	for _, o := range c.Authority.Approvals {
		if o.At.After(c.At) {
			continue
		}
		i.RemoveApproval(o.By)
		switch o.Said {
		case "approved":
			given := api.Approval{By: o.By, Roles: o.Roles, At: o.At, Digest: o.Digest}
			if o.Passkey != nil && o.Passkey.Verify(o.Digest, o.By, "") == nil {
				given.Passkey = o.Passkey.Fingerprint()
			}
			i.Approvals, facts.Roles[o.By] = append(i.Approvals, given), o.Roles
		case "revoked":
		case "rejected":
			c.addReason(api.ApprovalRejected, "%s rejected it", o.By)
		default:
			c.addReason(Inconsistent, "%s said %.40q, which is not approved, rejected or revoked", o.By, o.Said)
		}
	}
	unapproved := i.MissingApprovals(c.release, facts)
	switch {
	case len(unapproved) == 0 || len(i.Approvals) == 0:
	case c.Identity.Key == "":
		c.addReason(api.ApprovalRequired, "it lacks identity.key, so its approvals cannot be matched to its arguments")
	case c.Identity.Salt == "" && bytes.Contains(c.Context.Facts, []byte(redact.Mark)):
		c.addReason(api.ApprovalRequired,
			"its digest covers a secret, so only the server can match its approvals to its arguments")
	case i.Digest() != c.Identity.Digest:
		c.addReason(Inconsistent,
			"its arguments, facts and principals, with this release's destinations, do not give the digest that was approved")
	}
	c.Reasons = append(c.Reasons, unapproved...)
}
