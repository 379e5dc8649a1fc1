package toolset_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/local/toolset"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestSaveMovesCredentialsOutOfTheFile(t *testing.T) {
	t.Parallel()
	const secret, url = "c0ffee42", "https://mcp.example.com/mcp"
	command := func(words ...string) toolset.Endpoint {
		return toolset.Endpoint{Command: append([]string{"server"}, words...)}
	}
	for _, endpoint := range []toolset.Endpoint{
		command("--api-key", secret), command("--api-key=" + secret), command("-e", "GITHUB_TOKEN="+secret),
		command("--header", "Authorization: Bearer "+secret), command("--dsn=postgres://me:" + secret + "@db/app"),
		command("host=db password=" + secret + " user=me"), command("-k",
			"sk-0123456789"+secret), command(`{"apiKey": "` + secret + `"}`),
		{Command: []string{"server"}, Env: map[string]string{"MAIL_PASSWORD": secret}},
		{URL: url, Headers: map[string]string{"Authorization": "Bearer " + secret}},
		{URL: url, Headers: map[string]string{"X-Api-Key": secret}},
		{URL: url + "?v=2&token=" + secret},
		{URL: url + "/s/" + strings.Repeat(secret, 4) + "/mcp"},
	} {
		path := filepath.Join(t.TempDir(), "it.yaml")
		file := Must(toolset.Open(path, "it", homeOptions))(t)
		file.SetEndpoint(endpoint)
		given := Must(file.Load())(t)
		given.Close()
		Check(t, file.Save())
		saved := loaded(t, path)
		stored := string(Must(os.ReadFile(path))(t)) + string(saved.Source) + saved.Connectors["it"].Address
		if strings.Contains(stored, secret) {
			t.Errorf("the credential of %v is stored:\n%s", endpoint, stored)
		}
		Want(t, given.Connectors["it"].Destination, saved.Connectors["it"].Destination)
		kept := Must(filepath.Glob(filepath.Join(filepath.Dir(path), "it.secrets", "[^.]*")))(t)
		Want(t, "1 true", len(kept), strings.Contains(string(Must(os.ReadFile(kept[0]))(t)), secret))
	}
}

func TestSaveLeavesOtherSettingsAlone(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "it.yaml")
	words := []string{
		"npx", "-y", "@acme/token-server", "--max-tokens", "4096", "--auth",
		"--key", filepath.Dir(path), "https://example.com/a?keyword=b",
	}
	file := Must(toolset.Open(path, "it", homeOptions))(t)
	file.SetEndpoint(toolset.Endpoint{Command: words, Env: map[string]string{"HOME_TOKEN": "${{ env.HOME }}"}})
	Check(t, file.Save())
	Want(t, "false "+canon.Text([]any{"it.lock.json", "it.yaml"}),
		strings.Contains(string(Must(os.ReadFile(path))(t)), "file("), canon.Text(namesIn(t, filepath.Dir(path))))
}

func namesIn(t *testing.T, dir string) (names []any) {
	for _, entry := range Must(os.ReadDir(dir))(t) {
		names = append(names, entry.Name())
	}
	return names
}

func TestNewCredentialDoesNotOverwriteOneInUse(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "it.yaml")
	file := Must(toolset.Open(path, "it", homeOptions))(t)
	for _, query := range []string{"token=first-one", `token=${{ file("it.secrets/url") }}&sig=second-one`} {
		file.SetEndpoint(toolset.Endpoint{URL: "https://mcp.example.com/?" + query})
		Check(t, file.Save())
	}
	Want(t, "first-one", string(Must(os.ReadFile(filepath.Join(filepath.Dir(path), "it.secrets", "url")))(t)))
}
