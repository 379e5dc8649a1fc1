//go:build linux

package command_test

import (
	"fmt"
	"strings"
	"testing"

	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestCredentialsAndTheReleaseAreExcludedByDefault(t *testing.T) {
	files := []string{".env", "KEY=1", ".env.example", "KEY=", ".env.test", "", "api/.env.local", "KEY=2", "doorsill.yaml", "ours"}
	seen := func(p project) []string {
		return strings.Fields(fmt.Sprint(p.sh("find . -type f | sort").body["stdout"]))
	}
	st.Want(t, "[./.env.example ./.env.test]", seen(open(t, `exclude: "!.env.test"`, files...)))

	p := open(t, "writable: true", files...)
	before := fmt.Sprint(p.files())
	st.Want(t, "[./.env.example]", seen(p))
	p.sh("echo theirs | tee .env >doorsill.yaml", "write", true)
	st.Want(t, before, p.files())
}

func TestWorkspaceWithADataFolderIsRefused(t *testing.T) {
	files := []string{"data/admin.token", "secret", "data/server.lock", ""}
	contains(t, open(t, "", files...).sh("cat data/admin.token"), `not_sent <nil>: the workspace cannot be read: "data" is a Doorsill data folder`)
	st.Want(t, "answered true: exit code 0", open(t, "exclude: /data", files...).sh("test ! -e data"))
}
