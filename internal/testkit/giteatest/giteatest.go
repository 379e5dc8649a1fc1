// Package giteatest starts a throwaway Gitea on loopback, for tests and examples.
package giteatest

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	"github.com/doorsill/doorsill/internal/testkit/scratch"
)

// Admin is the login of a new server's administrator, whose token has every scope.
const Admin = "keeper"

// password is every user's password.
const password = "only-for-tests"

// Server is one running Gitea.
type Server struct {
	URL   string // such as http://127.0.0.1:20000; the API is under /api/v1
	Login string
	Token string // also serves as the password for git
	// SSH is a URL such as ssh://git@127.0.0.1:20001. KnownHost is the known_hosts line for it.
	SSH, KnownHost string

	folder string
	stop   func()
	names  *atomic.Int64
}

// Start starts a server that stops when the test ends.
func Start(t testing.TB) *Server {
	t.Helper()
	s := new(Server)
	t.Cleanup(s.Stop)
	check(t, s.make(program(t)))
	return s
}

// New is [Start] for use outside a test. The caller must call [Server.Stop].
func New() (*Server, error) {
	s := new(Server)
	program, err := exec.LookPath("gitea")
	if err == nil {
		err = s.make(program)
	}
	if err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// shared serves the tests of one package, because a server takes seconds to start.
var shared struct {
	Server
	managed bool
	once    sync.Once
	err     error
}

// Main is the TestMain of a package whose tests call [Shared].
func Main(m *testing.M) {
	shared.managed = true
	defer shared.Stop()
	m.Run()
}

// Shared returns the package's server, starting it on the first call.
func Shared(t testing.TB) *Server {
	t.Helper()
	if !shared.managed {
		t.Fatal("call giteatest.Main from TestMain, or nothing will end the server")
	}
	path := program(t)
	shared.once.Do(func() { shared.err = shared.make(path) })
	check(t, shared.err)
	return &shared.Server
}

func program(t testing.TB) string {
	t.Helper()
	path, err := exec.LookPath("gitea")
	if _, noGit := exec.LookPath("git"); err != nil || noGit != nil {
		prerequisite.Missing(t, "this test needs gitea and git")
	}
	return path
}

const settings = `RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
OFFLINE_MODE = true
START_SSH_SERVER = true
SSH_LISTEN_HOST = 127.0.0.1
SSH_LISTEN_PORT = %d
SSH_SERVER_HOST_KEYS = %s
BUILTIN_SSH_SERVER_USER = git
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
MAX_IDLE_CONNS = 16
CONN_MAX_LIFETIME = 0
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[git.config]
core.fsync = none
receive.autogc = false
maintenance.auto = false
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
`

func (s *Server) make(program string) (err error) {
	s.names = new(atomic.Int64)
	if s.folder, err = scratch.Folder("gitea"); err != nil {
		return err
	}
	port, err := scratch.Port()
	if err != nil {
		return err
	}
	s.URL = fmt.Sprint("http://127.0.0.1:", port)
	// Gitea runs its own binary from each repository's hooks. Copy it, because Gitea's user may have no access to the
	// installed one.
	if out, err := exec.Command("cp", program, filepath.Join(s.folder, "gitea")).CombinedOutput(); err != nil {
		return fmt.Errorf("copying gitea: %w\n%s", err, out)
	}
	sshPort, err := s.prepareSSH(port)
	if err != nil {
		return err
	}
	ini := fmt.Sprintf(settings, port, s.URL, sshPort, filepath.Join(s.folder, "host.key"))
	if err := s.write("app.ini", ini); err != nil {
		return err
	}
	if err := s.serve(); err != nil {
		return err
	}
	out, err := s.command("admin", "user", "create", "--admin", "--username", Admin, "--password", password,
		"--email", Admin+"@example.com", "--must-change-password=false", "--access-token").CombinedOutput()
	_, rest, found := strings.Cut(string(out), "Access token was successfully created... ")
	if err != nil || !found {
		return errors.Join(fmt.Errorf("gitea made no token:\n%s", out), err)
	}
	s.Login, s.Token = Admin, strings.Fields(rest)[0]
	return nil
}

// write creates a file owned by Gitea's user, because Gitea must be able to add secrets to its settings.
func (s *Server) write(name, content string) error {
	tee := scratch.Command(s.folder, "tee", name)
	tee.Stdin = strings.NewReader(content)
	return tee.Run()
}

// prepareSSH picks the SSH port and writes an Ed25519 host key. Gitea would take seconds to generate an RSA key.
func (s *Server) prepareSSH(taken int) (port int, err error) {
	for port = taken; port == taken && err == nil; {
		port, err = scratch.Port()
	}
	public, private, _ := ed25519.GenerateKey(nil)
	der, _ := x509.MarshalPKCS8PrivateKey(private)
	blob := append([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"), public...) // RFC 8709, section 4
	s.SSH = fmt.Sprint("ssh://git@127.0.0.1:", port)
	s.KnownHost = fmt.Sprintf("[127.0.0.1]:%d ssh-ed25519 %s", port, base64.StdEncoding.EncodeToString(blob))
	return port, errors.Join(err, s.write("host.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))))
}

func (s *Server) command(args ...string) *exec.Cmd {
	args = append([]string{"--work-path", s.folder, "--config", filepath.Join(s.folder, "app.ini")}, args...)
	command := scratch.Command(s.folder, filepath.Join(s.folder, "gitea"), args...)
	command.Env = []string{
		"HOME=" + s.folder, "TMPDIR=" + s.folder, "USER=gitea", "GOGC=400", "PATH=" + os.Getenv("PATH"),
	}
	return command
}

// serve returns once the server answers.
func (s *Server) serve() error {
	log, err := os.Create(filepath.Join(s.folder, "output"))
	if err != nil {
		return err
	}
	defer log.Close()
	web := s.command("web")
	web.Stdout, web.Stderr = log, log
	if err := web.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() { _ = web.Wait(); close(ended) }()
	s.stop = func() { _ = web.Process.Kill(); <-ended }
	client := http.Client{Timeout: time.Minute}
	for deadline := time.After(3 * time.Minute); ; {
		if reply, err := client.Get(s.URL + "/api/v1/version"); err == nil {
			return reply.Body.Close()
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-ended:
		case <-deadline:
		}
		out, _ := os.ReadFile(log.Name())
		return fmt.Errorf("gitea did not start:\n%s", out)
	}
}

// Stop stops the server and removes its data.
func (s *Server) Stop() {
	if s.stop != nil {
		s.stop()
	}
	if s.folder != "" {
		_ = os.RemoveAll(s.folder)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
