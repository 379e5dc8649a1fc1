package kernel

import (
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
)

// The built-in roles. Any other role has a meaning only where a release names it.
const (
	AdminRole      = "admin"
	OperatorRole   = "operator"
	AuditorRole    = "auditor"
	CaseworkerRole = "caseworker"
)

// Permission is something that a person may be allowed to do. Events store its value as the name
// of a refused request, so values must not change.
type Permission string

// The permissions. [permissionTable] says who has each.
const (
	PermEnrolPerson     Permission = "enrol-person"
	PermRemovePerson    Permission = "remove-person"
	PermEnrolWorker     Permission = "enrol-worker"
	PermRemoveWorker    Permission = "remove-worker"
	PermRegisterRuntime Permission = "register-runtime"
	PermRemoveRuntime   Permission = "remove-runtime"
	PermListRuntimes    Permission = "list-runtimes"
	PermIssueGrant      Permission = "issue-grant"
	PermRevokeGrant     Permission = "revoke-grant"
	PermReadGrant       Permission = "read-grant"

	PermReadReleases    Permission = "read-releases"
	PermPushRelease     Permission = "push-release"
	PermApproveRelease  Permission = "approve-release"
	PermActivateRelease Permission = "activate-release"
	PermRollBack        Permission = "roll-back"
	PermStartTrial      Permission = "try-release"
	PermEndTrial        Permission = "end-trial"
	PermHalt            Permission = "halt"
	PermResume          Permission = "resume"

	// PermAccessIntent is checked before any request that changes an intent, because the errors
	// of the later checks reveal the intent's state, action and approver roles.
	PermAccessIntent        Permission = "access-intent"
	PermCancelIntent        Permission = "cancel"
	PermResolveIntent       Permission = "resolve"
	PermUndoIntent          Permission = "compensate"
	PermWithdrawPreApproval Permission = "withdraw-approval"
	PermSetRunStatus        Permission = "steer-run"
	PermReadCase            Permission = "read-case"
	PermUpdateCase          Permission = "put-case"

	PermReadAll Permission = "read-all"
	PermExport  Permission = "export"
	PermErase   Permission = "erase"
)

// permissionTable says who may do what at the operator door and in the console. Scenarios and the simulator call the
// same services, so it applies to them too. Any authenticated person may list people and halts, and read metrics and
// checkpoints.
//
// Two things are decided elsewhere because a release or a grant defines them: whose approval of an intent counts
// ([Intent.canApprove]), and what an agent may do ([Grant]). A person who lacks [PermReadAll] can read only the
// intents in their [ReadScope].
var permissionTable = map[Permission]permissionRule{
	PermEnrolPerson:     {verb: "enrol people", roles: admins},
	PermRemovePerson:    {verb: "remove people", roles: admins},
	PermEnrolWorker:     {verb: "enrol workers", roles: admins},
	PermRemoveWorker:    {verb: "remove workers", roles: admins},
	PermRegisterRuntime: {verb: "register runtimes", roles: admins},
	PermRemoveRuntime:   {verb: "remove runtimes", roles: admins},
	PermListRuntimes:    {verb: "list runtimes", roles: admins},
	PermIssueGrant:      {verb: "issue grants", roles: admins},
	PermRevokeGrant:     {verb: "revoke this grant", roles: admins, owner: "its requestor"},
	PermReadGrant:       {verb: "read this grant", roles: readers, owner: "its requestor"},

	PermReadReleases:    {verb: "read releases", roles: readers, releaseApprover: true},
	PermPushRelease:     {verb: "push releases", roles: admins},
	PermApproveRelease:  {verb: "approve releases", releaseApprover: true, secondPerson: true},
	PermActivateRelease: {verb: "activate releases", roles: admins},
	PermRollBack:        {verb: "roll back", roles: admins},
	PermStartTrial:      {verb: "start a trial", roles: admins},
	PermEndTrial:        {verb: "end a trial", roles: admins},
	PermHalt:            {verb: "halt sending", roles: operators},
	PermResume:          {verb: "resume sending", roles: operators},

	PermAccessIntent:        {verb: "access this intent", roles: readers, owner: "its requestor", quorumRole: true, anyApprover: true},
	PermCancelIntent:        {verb: "cancel this intent", roles: operators, owner: "its requestor", quorumRole: true},
	PermResolveIntent:       {verb: "resolve this intent", roles: operators, quorumRole: true},
	PermUndoIntent:          {verb: "undo this intent", roles: operators, quorumRole: true},
	PermWithdrawPreApproval: {verb: "withdraw this approval", roles: admins, owner: "the person who gave it"},
	PermSetRunStatus:        {verb: "stop or resume this run", roles: operators, owner: "its requestor"},
	PermReadCase:            {verb: "read this case", roles: caseReaders, owner: "its owner"},
	PermUpdateCase:          {verb: "change this case", roles: caseworkers, owner: "its owner"},

	PermReadAll: {verb: "read the whole record", roles: readers},
	PermExport:  {verb: "export the record", roles: readers},
	PermErase:   {verb: "erase content", roles: admins},
}

var (
	admins      = []string{AdminRole}
	operators   = []string{AdminRole, OperatorRole}
	readers     = []string{AdminRole, OperatorRole, AuditorRole}
	caseworkers = []string{AdminRole, CaseworkerRole}
	caseReaders = []string{AdminRole, OperatorRole, AuditorRole, CaseworkerRole}
)

// permissionRule allows a person who has one of its roles or meets one of its conditions.
type permissionRule struct {
	// verb completes "does not have permission to" in the error message.
	verb  string
	roles []string

	// owner, if set, allows [Resource.Owner], and describes that person in the error message.
	owner string
	// quorumRole allows anyone with a role that one of the intent's quorums names.
	quorumRole bool
	// anyApprover allows everyone if one of the intent's quorums names no role. It also allows
	// those who have approved it, so that they can revoke an approval after losing their role.
	anyApprover bool
	// releaseApprover allows anyone with [Resource.ApproverRole].
	releaseApprover bool

	// secondPerson refuses [Resource.Owner] and the shared admin token even if otherwise allowed.
	secondPerson bool
}

// Resource describes the object of a permission check. Use the zero value where the permission
// depends on roles alone.
type Resource struct {
	// Owner is the requestor of an intent, run or grant, the owner of a case, the person who gave
	// a pre-approval, or the person who pushed a release.
	Owner string
	// ApproverRole is the role that may approve releases, as the active release defines it.
	ApproverRole string

	quorums   []api.Quorum
	approvers []string
}

// OwnedBy returns a resource with the given [Resource.Owner].
func OwnedBy(person string) Resource { return Resource{Owner: person} }

// AsResource describes the intent for a permission check.
func (i *Intent) AsResource() Resource {
	return Resource{Owner: i.Origin.Requestor, quorums: i.Quorums, approvers: i.Approvers()}
}

// Authorize returns nil if p has the permission on the resource, and otherwise a Forbidden
// [Denial]. The caller must have authenticated p, and records the refusal if the request would
// have changed something. The error does not reveal the resource's owner or quorums.
func Authorize(p api.Person, permission Permission, on Resource) error {
	rule := permissionTable[permission]
	switch {
	case !rule.allows(p, on):
		return Forbiddenf("%s does not have permission to %s; that requires %s", p.ID, rule.verb, rule.requirement(on))
	case rule.secondPerson && p.ID == Admin:
		return Forbiddenf("the shared admin token cannot be the second approver")
	case rule.secondPerson && p.ID == on.Owner:
		return Forbiddenf("%s pushed this release, so someone else must approve it", p.ID)
	}
	return nil
}

// Can reports whether [Authorize] succeeds. Use it to filter a list or to hide a button.
func Can(p api.Person, permission Permission, on Resource) bool {
	return Authorize(p, permission, on) == nil
}

func hasRole(p api.Person, roles ...string) bool {
	return slices.ContainsFunc(p.Roles, func(role string) bool { return slices.Contains(roles, role) })
}

func (r permissionRule) allows(p api.Person, on Resource) bool {
	namesTheirRole := func(q api.Quorum) bool { return q.Role != "" && hasRole(p, q.Role) }
	namesNoRole := func(q api.Quorum) bool { return q.Role == "" }
	return hasRole(p, r.roles...) ||
		r.owner != "" && on.Owner != "" && p.ID == on.Owner ||
		r.quorumRole && slices.ContainsFunc(on.quorums, namesTheirRole) ||
		r.anyApprover && (slices.ContainsFunc(on.quorums, namesNoRole) || slices.Contains(on.approvers, p.ID)) ||
		r.releaseApprover && hasRole(p, on.ApproverRole)
}

// requirement describes the rule for an error message.
func (r permissionRule) requirement(on Resource) string {
	roles := r.roles
	if r.releaseApprover && !slices.Contains(roles, on.ApproverRole) {
		roles = append(slices.Clone(roles), on.ApproverRole)
	}
	text := "the role " + strings.Join(roles, " or ")
	if r.quorumRole {
		text += ", or a role that is asked to approve it"
	}
	if r.owner != "" {
		text += ", or being " + r.owner
	}
	return text
}
