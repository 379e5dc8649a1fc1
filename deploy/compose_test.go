package deploy

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	"github.com/doorsill/doorsill/internal/testkit/scratch"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

type service struct {
	Command, Volumes []string
	Environment      map[string]string
	Healthcheck      struct{ Test []string }
}

// stack runs the services of compose.yaml as plain processes. Volumes become folders, and hosts become loopback ports.
type stack struct {
	t        *testing.T
	services map[string]service
	volumes  string
	// hosts holds pairs: an address that the containers use, and its local replacement.
	hosts []string
}

// container is one running service, with its paths and ports replaced by local ones.
type container struct {
	shell
	*exec.Cmd
	local *strings.Replacer
}

func (s *stack) up(name, ready string) (c container) {
	t, service := s.t, s.services[name]
	replacements := append([]string{}, s.hosts...)
	for _, volume := range service.Volumes {
		parts := strings.Split(volume, ":")
		from := Must(filepath.Abs(parts[0]))(t)
		if !strings.HasPrefix(parts[0], ".") {
			from = filepath.Join(s.volumes, parts[0])
			Check(t, os.MkdirAll(from, 0o700))
		}
		replacements = append(replacements, parts[1]+"/", from+"/")
	}
	for _, port := range []string{":7400", ":7411", ":7412", ":7413"} {
		free := fmt.Sprint("127.0.0.1:", Must(scratch.Port())(t))
		replacements, s.hosts = append(replacements, "127.0.0.1"+port, free, port, free), append(s.hosts, name+port, free)
	}
	c.shell = shell{t: t, dir: t.TempDir()}
	c.local = strings.NewReplacer(append(replacements, "/etc/", c.dir+"/etc/", "/var/", c.dir+"/var/")...) // what no volume covers
	c.env = []string{"DOORSILL_DATA=" + c.local.Replace("/var/lib/doorsill/")}                             // as the image has it
	for name, value := range service.Environment {
		c.env = append(c.env, name+"="+c.local.Replace(value))
	}
	c.Cmd = c.start(ready, Must(os.Executable())(t), strings.Split(c.local.Replace(strings.Join(service.Command, "\n")), "\n")...)
	if test := service.Healthcheck.Test; test != nil {
		c.get(test[len(test)-1])
	}
	return c
}

func (c container) doorsill(args ...string) string {
	c.t.Helper()
	return c.run(Must(os.Executable())(c.t), args...)
}

func (c container) get(url string) string {
	response, err := http.Get(c.local.Replace(url))
	Check(c.t, err)
	defer func() { _ = response.Body.Close() }()
	Want(c.t, "200", response.StatusCode)
	return string(Must(io.ReadAll(response.Body))(c.t))
}

func TestComposeReplicasActAsOne(t *testing.T) {
	var file struct{ Services map[string]service }
	Check(t, yaml.Unmarshal(Must(os.ReadFile("compose.yaml"))(t), &file))
	s := stack{t, file.Services, t.TempDir(), []string{"postgres://doorsill@postgres/doorsill", pgtest.Start(t).Database(t)}}
	bank, one, two := s.up("bank", "Ctrl-C"), s.up("one", "admin token"), s.up("two", "admin token")

	agent := one.doorsill("grants", "create", "--requestor", "clerk", "--agent", "payer", "--action", "payment.release")
	pay := func(at container, args ...string) string {
		return at.doorsill(append([]string{"propose", "--token", agent, "payment.release"}, args...)...)
	}
	wantContains(t, pay(one, "invoice=INV-1001", "amount=500 GBP", "beneficiary=acme"), "verified")
	wantContains(t, pay(two, "invoice=INV-1001", "amount=500 GBP", "beneficiary=acme"), "a duplicate")

	Check(t, one.Process.Signal(syscall.SIGTERM))
	Check(t, one.Wait())
	wantContains(t, pay(two, "invoice=INV-1003", "amount=750 GBP", "beneficiary=globex"), "verified")
	ledger := bank.get("http://127.0.0.1:7400/ledger")
	Want(t, "1 1", strings.Count(ledger, `"INV-1001"`), strings.Count(ledger, `"INV-1003"`))
}
