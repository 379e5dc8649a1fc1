package gitea_test

import (
	"testing"

	"github.com/doorsill/doorsill/internal/forgetest"
	"github.com/doorsill/doorsill/internal/giteatest"
)

type object = forgetest.Object

func TestMain(m *testing.M) { giteatest.Main(m) }

// forge is a real Gitea. The connector's account is no admin, and its token has the scopes that the manual names.
func forge(t *testing.T) forgetest.Forge {
	owner := giteatest.Shared(t)
	account := owner.User(t, "write:issue", "write:repository", "read:user")
	return forgetest.Forge{
		Pack: "gitea", URL: owner.URL + "/api/v1", Token: account.Token,
		Own: account.Call, Other: owner.Call, Commit: owner.Commit, Head: owner.Head,
		Page: 20, Methods: []string{"merge", "squash", "rebase", "rebase-merge", "fast-forward-only"},
		Repository: func(t testing.TB) string {
			name := owner.Repository(t)
			owner.Call(t, "PUT", "/repos/"+name+"/collaborators/"+account.Login, object{"permission": "write"}, nil)
			return name
		},
	}
}

func TestPack(t *testing.T) { forgetest.Run(t, forge(t)) }
