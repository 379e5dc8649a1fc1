package kernel

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
)

// TestPermissions checks every permission against every role and relationship to a resource.
func TestPermissions(t *testing.T) {
	intent := &Intent{Quorums: []api.Quorum{{Role: "controller"}}}
	intent.Origin.Requestor = "person:owner"
	intent.Approvals = []api.Approval{{By: "person:past-approver"}}
	resource := intent.AsResource()
	resource.ApproverRole = "reviewer"

	people := []api.Person{{ID: "person:owner"}, {ID: "person:past-approver"}, {ID: "person:stranger"}}
	for _, role := range []string{AdminRole, OperatorRole, AuditorRole, CaseworkerRole, "controller", "reviewer", "other"} {
		people = append(people, api.Person{ID: "person:" + role, Roles: []string{role}})
	}
	allowed := map[Permission]string{
		"enrol-person":      "admin",
		"remove-person":     "admin",
		"enrol-worker":      "admin",
		"remove-worker":     "admin",
		"register-runtime":  "admin",
		"remove-runtime":    "admin",
		"list-runtimes":     "admin",
		"issue-grant":       "admin",
		"revoke-grant":      "admin owner",
		"read-grant":        "admin operator auditor owner",
		"read-releases":     "admin operator auditor reviewer",
		"push-release":      "admin",
		"approve-release":   "reviewer",
		"activate-release":  "admin",
		"roll-back":         "admin",
		"try-release":       "admin",
		"end-trial":         "admin",
		"halt":              "admin operator",
		"resume":            "admin operator",
		"access-intent":     "admin operator auditor owner controller past-approver",
		"cancel":            "admin operator owner controller",
		"resolve":           "admin operator controller",
		"compensate":        "admin operator controller",
		"withdraw-approval": "admin owner",
		"steer-run":         "admin operator owner",
		"read-case":         "admin operator auditor caseworker owner",
		"put-case":          "admin caseworker owner",
		"read-all":          "admin operator auditor",
		"export":            "admin operator auditor",
		"erase":             "admin",
		"not-in-the-table":  "",
	}
	for permission := range permissionTable {
		if _, listed := allowed[permission]; !listed {
			t.Errorf("%s is missing from this test", permission)
		}
	}
	for permission, names := range allowed {
		for _, p := range people {
			want := slices.Contains(strings.Fields(names), strings.TrimPrefix(p.ID, "person:"))
			err := Authorize(p, permission, resource)
			denial, _ := errors.AsType[*Denial](err)
			switch {
			case want != (err == nil):
				t.Errorf("%s, %s: got error %v, want allowed = %t", p.ID, permission, err, want)
			case !want && (denial == nil || denial.Kind != Forbidden):
				t.Errorf("%s, %s: got %#v, want a Forbidden denial", p.ID, permission, err)
			case !want && strings.Contains(strings.TrimPrefix(err.Error(), p.ID), "controller"):
				t.Errorf("%s, %s: the error reveals the quorum: %v", p.ID, permission, err)
			}
		}
	}
}

func TestQuorumWithoutRoleAllowsAccessButNotIntervention(t *testing.T) {
	resource := (&Intent{Quorums: []api.Quorum{{}}}).AsResource()
	stranger := api.Person{ID: "person:stranger"}
	for permission, want := range map[Permission]bool{
		PermAccessIntent: true, PermCancelIntent: false, PermResolveIntent: false, PermUndoIntent: false,
	} {
		if got := Can(stranger, permission, resource); got != want {
			t.Errorf("%s: got %t, want %t", permission, got, want)
		}
	}
}

func TestReleaseApproverMustBeSecondPerson(t *testing.T) {
	resource := Resource{Owner: "person:pusher", ApproverRole: AdminRole}
	for id, want := range map[string]bool{"person:pusher": false, Admin: false, "person:second": true} {
		if got := Can(api.Person{ID: id, Roles: []string{AdminRole}}, PermApproveRelease, resource); got != want {
			t.Errorf("%s: got %t, want %t", id, got, want)
		}
	}
}
