package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

type object = map[string]any

// session is an official MCP client that talks to a server through doorsill wrap.
type session struct {
	*user
	requests *json.Encoder
	replies  *json.Decoder
}

// eachClient runs a test with the client of each revision.
func eachClient(t *testing.T, test func(u *user, wrap func(args ...string) *session)) {
	t.Parallel()
	for clientName, revision := range map[string]string{"old": "2025-11-25", "new": "2026-07-28"} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			test(u, func(args ...string) *session {
				s := u.wrap(clientName, args)
				Want(t, revision, decode[string](t, s.ask("getNegotiatedProtocolVersion", nil)))
				return s
			})
		})
	}
}

func (u *user) wrap(clientName string, args []string) *session {
	c := u.command("node", append([]string{filepath.Join("testdata", "client.js"), clientName, binary, "wrap"}, args...)...)
	in, out := Must(c.StdinPipe())(u.t), Must(c.StdoutPipe())(u.t)
	Check(u.t, c.Start())
	u.t.Cleanup(func() {
		err := errors.Join(in.Close(), c.Wait())
		u.doorsill("stop")
		Check(u.t, err)
	})
	return &session{u, json.NewEncoder(in), json.NewDecoder(out)}
}

// ask calls a method of the client, and returns its result as JSON.
func (s *session) ask(method string, params any) string {
	s.t.Helper()
	var reply struct {
		Result json.RawMessage
		Error  string
	}
	Check(s.t, errors.Join(s.requests.Encode([]any{method, params}), s.replies.Decode(&reply)))
	if reply.Error != "" {
		s.t.Fatalf("%s of %v: %s", method, params, reply.Error)
	}
	return string(reply.Result)
}

type result struct {
	Content           []struct{ Type, Text, MIMEType, Data string }
	StructuredContent object
	IsError           bool
	Meta              struct {
		Decision api.Decision `json:"doorsill/decision"`
	} `json:"_meta"`
}

// call calls a tool, and checks its outcome and that its content contains each phrase.
func (s *session) call(tool string, args object, outcome string, phrases ...string) result {
	s.t.Helper()
	r := decode[result](s.t, s.ask("callTool", object{"name": tool, "arguments": args}))
	if got := Outcome(r.Meta.Decision); got != outcome || r.IsError == strings.HasPrefix(outcome, "200") {
		s.t.Fatalf("%s of %v came to %s, not %s, with isError %t: %v", tool, args, got, outcome, r.IsError, r.Content)
	}
	contains(s.t, fmt.Sprint(r.Content), phrases...)
	return r
}

// waiting returns the only intent that awaits approval.
func (u *user) waiting() api.Intent {
	u.t.Helper()
	all := decode[api.IntentPage](u.t, u.doorsill("approve", "--json")).Intents
	if len(all) != 1 {
		u.t.Fatalf("the inbox has %v", all)
	}
	return all[0]
}

// approve approves an intent by the digest that was shown, and returns the intent once it has closed.
func (u *user) approve(shown api.Intent) api.Intent {
	u.t.Helper()
	err := u.command(binary, "approve", shown.ID, "--digest", shown.Digest).Run()
	if !errors.As(err, new(*exec.ExitError)) { // the exit code says how far the intent has come
		Check(u.t, err)
	}
	for limit := time.Now().Add(Patience); ; time.Sleep(100 * time.Millisecond) {
		i := decode[api.Intent](u.t, u.doorsill("intents", "show", shown.ID, "--json"))
		if !i.State.Open() || time.Now().After(limit) {
			return i
		}
	}
}

// files is the real filesystem server behind wrap. A proxy between the two logs each write to a ledger.
type files struct {
	*session
	root, ledger string
}

func wrapFiles(u *user, wrap func(...string) *session) *files {
	f := &files{root: filepath.Join(u.home, "notes"), ledger: filepath.Join(u.home, "ledger")}
	Check(u.t, errors.Join(os.MkdirAll(filepath.Join(f.root, "d"), 0o700), os.WriteFile(f.ledger, nil, 0o600)))
	tap := Must(filepath.Abs(filepath.Join("testdata", "tap.js")))(u.t)
	f.session = wrap("--name", "files", "--hold", "1s", "--", "node", tap, f.ledger, "node", official(u.t, "server-filesystem"), f.root)
	f.ask("listTools", nil) // from here on, the client checks results against output schemas
	return f
}

// edit changes a.txt directly on disk.
func (f *files) edit(text string) {
	Check(f.t, os.WriteFile(filepath.Join(f.root, "a.txt"), []byte(text), 0o600))
}

// wantFile checks the text of a.txt, and the list of writes that have reached the server.
func (f *files) wantFile(text string, writes ...string) {
	f.t.Helper()
	Want(f.t, fmt.Sprintln(text, writes), fmt.Sprintln(string(Must(os.ReadFile(filepath.Join(f.root, "a.txt")))(f.t)), strings.Fields(string(Must(os.ReadFile(f.ledger))(f.t)))))
}

func write(path, content string) object { return object{"path": path, "content": content} }

func TestAWriteWaitsIsApprovedAndIsVerified(t *testing.T) {
	eachClient(t, func(u *user, wrap func(...string) *session) {
		f := wrapFiles(u, wrap)
		f.edit("old")
		Want(u.t, "old", f.call("read_text_file", object{"path": "a.txt"}, "200", "old").StructuredContent["content"])
		f.call("read_text_file", object{"path": 7, "more": true}, "422 invalid_arguments")

		// Three spellings of a path are one resource, and so one intent.
		absolute := filepath.Join(f.root, "a.txt")
		for _, path := range []string{"a.txt", "./d/../a.txt", absolute} {
			i := f.call("write_file", write(path, "new"), "202 awaiting_approval", "nothing sent yet", "doorsill console").Meta.Decision.Intent
			Want(u.t, u.waiting().ID+" file:"+absolute, i.ID, i.Resource)
		}
		f.wantFile("old")

		Want(u.t, "verified", u.approve(u.waiting()).State)
		f.call("write_file", write("a.txt", "new"), "200 verified", "Successfully wrote")
		f.wantFile("new", "new")
	})
}

func TestAFileEditedAfterReviewStopsTheWrite(t *testing.T) {
	eachClient(t, func(u *user, wrap func(...string) *session) {
		f := wrapFiles(u, wrap)
		f.edit("old")
		f.call("write_file", write("a.txt", "new"), "202 awaiting_approval")
		shown := u.waiting()
		f.edit("edited")
		i := u.approve(shown)
		Want(u.t, "stopped", i.State)
		contains(u.t, fmt.Sprint(i.Reasons), "state_changed")
		contains(u.t, f.ask("callTool", object{"name": "doorsill_follow", "arguments": object{"intent": i.ID}}), "Stopped, nothing sent", `"isError":true`)
		f.wantFile("edited")
	})
}

func TestALostReplyIsSettledByReadback(t *testing.T) {
	eachClient(t, func(u *user, wrap func(...string) *session) {
		f := wrapFiles(u, wrap)
		f.call("write_file", write("a.txt", "lost"), "202 awaiting_approval")
		i := u.approve(u.waiting())
		Want(u.t, "verified 1", i.State, len(i.Attempts))
		contains(u.t, fmt.Sprint(i.Attempts), api.DeliveryUnanswered)
		Want(u.t, i.ID, f.call("write_file", write("a.txt", "lost"), "200 verified", "already done").Meta.Decision.Intent.ID)
		f.wantFile("lost", "lost")
	})
}

func TestContentResourcesPromptsAndEnvironmentPass(t *testing.T) {
	eachClient(t, func(u *user, wrap func(...string) *session) {
		const credential = "credential-of-the-user-4711"
		u.environ = append(u.environ, "COLOUR=heliotrope", "SERVICE_API_KEY="+credential, "DOORSILL_NOTE=ours")
		s := wrap("--name", "everything", "--", "node", official(u.t, "server-everything"))
		s.ask("listTools", nil)
		s.call("get-tiny-image", nil, "200", "image/png iVBORw0KGgo")
		s.call("get-resource-links", object{"count": 1}, "200", "resource_link")
		Want(u.t, "true", s.call("get-structured-content", object{"location": "Chicago"}, "200").StructuredContent["temperature"] != nil)

		uri := decode[struct{ Resources []struct{ URI string } }](u.t, s.ask("listResources", nil)).Resources[0].URI
		contains(u.t, s.ask("readResource", object{"uri": uri}), uri, `"text":"#`)
		contains(u.t, s.ask("listResourceTemplates", nil), "demo://resource/dynamic/blob/{resourceId}")
		contains(u.t, s.ask("readResource", object{"uri": "demo://resource/dynamic/blob/1"}), `"blob":"UmVzb3VyY2Ug`)
		contains(u.t, s.ask("listPrompts", nil), "args-prompt")
		contains(u.t, s.ask("getPrompt", object{"name": "args-prompt", "arguments": object{"city": "Leeds"}}), "weather in Leeds")
		contains(u.t, s.ask("complete", object{"ref": object{"type": "ref/prompt", "name": "completable-prompt"}, "argument": object{"name": "department", "value": "E"}}), "Engineering")

		whole := s.ask("callTool", object{"name": "get-env"})
		env := decode[map[string]string](u.t, decode[result](u.t, whole).Content[0].Text)
		Want(u.t, "heliotrope true", env["COLOUR"], env["SERVICE_API_KEY"] != "")
		Want(u.t, "false false", strings.Contains(whole, credential), strings.Contains(whole, "DOORSILL_"))
		for _, path := range Must(filepath.Glob(filepath.Join(u.data, "*.*")))(u.t) { // the record and the log
			Want(u.t, path+" false", path, strings.Contains(string(Must(os.ReadFile(path))(u.t)), credential))
		}
	})
}
