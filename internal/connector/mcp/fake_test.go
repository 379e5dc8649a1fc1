package mcp

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	nethttp "net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// ledger is a folder in which a test server records what it receives, and reads its scripted answers.
type ledger string

func (l ledger) path(name string) string { return filepath.Join(string(l), name) }

func (l ledger) note(event string) {
	if f, err := os.OpenFile(l.path("ledger"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		say(f, event+"\n")
		_ = f.Close()
	}
}

func (l ledger) count(event string) (n int) {
	for line := range strings.Lines(l.get("ledger")) {
		if line == event+"\n" {
			n++
		}
	}
	return n
}

func (l ledger) get(name string) string {
	data, _ := os.ReadFile(l.path(name))
	return string(data)
}

func (l ledger) set(name, text string) {
	if err := cmp.Or(os.WriteFile(l.path("next"), []byte(text), 0o600), os.Rename(l.path("next"), l.path(name))); err != nil {
		panic(err)
	}
}

func (l ledger) waitFor(name string) {
	for start := time.Now(); l.get(name) == "" && time.Since(start) < time.Minute; {
		time.Sleep(5 * time.Millisecond)
	}
}

func say(w io.Writer, text string) { _, _ = io.WriteString(w, text) }

type message struct {
	ID     json.RawMessage
	Method string
	Error  *struct{ Code int }
	Params struct {
		Name, Cursor string
		Arguments    json.RawMessage
		Meta         object `json:"_meta"`
	}
}

func (m message) argument(name string) string {
	var arguments map[string]string
	_ = json.Unmarshal(m.Params.Arguments, &arguments)
	return arguments[name]
}

func (m message) reply(fields string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,%s}`, m.ID, fields)
}

func textResult(text string) string {
	quoted, _ := json.Marshal(text)
	return `"result":{"content":[{"type":"text","text":` + string(quoted) + `}]}`
}

const (
	changed  = `{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`
	echoTool = `{"name":"echo","description":"Says it back.","inputSchema":{"type":"object"}}`
	unknown  = `"error":{"code":-32601,"message":"no such method"}`
)

// fake is a hand-written server, so that it can break any rule of the protocol.
type fake struct {
	ledger
	// revision is "old" or "new".
	revision string
}

func (f fake) receive(data []byte) (m message) {
	_ = json.Unmarshal(data, &m)
	if m.Method == "" && m.Error != nil {
		f.note(fmt.Sprint("refused ", m.Error.Code))
	} else if m.Method != "" || string(m.ID) == `"once"` {
		f.note(cmp.Or(m.Method, "pong"))
	}
	return m
}

// answer returns the messages to send in response to m.
func (f fake) answer(m message) []string {
	const can = `"capabilities":{"tools":{},"resources":{}}`
	scripted := f.get(strings.ReplaceAll(m.Method, "/", ".") + m.Params.Cursor)
	switch {
	case m.ID == nil || m.Method == "":
		return nil
	case scripted != "":
		return []string{m.reply(scripted)}
	case m.Method == "initialize" && f.revision == "old":
		return []string{m.reply(`"result":{"protocolVersion":"2025-06-18","serverInfo":{"name":"fake","version":"1"},` + can + `}`)}
	case (m.Params.Meta != nil) != (f.revision == "new"):
	case m.Method == "server/discover":
		return []string{m.reply(`"result":{"supportedVersions":["2026-07-28"],` + can + `}`)}
	case m.Method == "tools/list" && f.get("endless") != "":
		return []string{m.reply(fmt.Sprintf(`"result":{"nextCursor":"%s","tools":[%s]}`, m.ID, f.get("endless")))}
	case m.Method == "tools/list":
		return []string{m.reply(`"result":{"tools":[` + echoTool + `]}`)}
	case m.Method == "tools/call":
		return f.call(m)
	}
	return []string{m.reply(unknown)}
}

func (f fake) call(m message) []string {
	switch m.Params.Name {
	case "say":
		return []string{m.reply(m.argument("fields"))}
	case "notify":
		return []string{changed, m.reply(textResult(""))}
	case "ask":
		return []string{`{"jsonrpc":"2.0","id":"once","method":"ping"}`, `{"jsonrpc":"2.0","id":1,"method":"roots/list"}`, m.reply(textResult("asked"))}
	case "long":
		return []string{m.reply(textResult(strings.Repeat("x", 300_000)))}
	case "id last":
		return []string{fmt.Sprintf(`{%s,"jsonrpc":"2.0","id":%s}`, textResult(m.argument("text")), m.ID)}
	case "wait":
		f.waitFor("go on")
	}
	return []string{m.reply(textResult(string(m.Params.Arguments)))}
}

// over serves HTTP, with replies as JSON or as event streams. If hook returns true, it has handled the request.
func (f fake) over(stream bool, hook func(writer, message) bool) nethttp.HandlerFunc {
	return func(w writer, r *nethttp.Request) {
		body, _ := io.ReadAll(r.Body)
		m := f.receive(body)
		if r.Method != nethttp.MethodPost {
			m.Method = r.Method
			f.note(r.Method)
		}
		session := fmt.Sprint("s", f.count("initialize"))
		if f.revision == "old" && m.Method == "initialize" {
			w.Header().Set(sessionHeader, session)
		} else if f.revision == "old" && (r.Header.Get(sessionHeader) != session || f.get("expired") == session || r.Header.Get(revisionHeader) != "2025-06-18") {
			w.WriteHeader(nethttp.StatusNotFound)
			return
		}
		if hook != nil && (m.Method == "tools/call" || m.Method == nethttp.MethodGet) && hook(w, m) {
			return
		}
		switch answers := f.answer(m); {
		case answers == nil:
			w.WriteHeader(nethttp.StatusAccepted)
		case stream || len(answers) > 1:
			events(w, "data: "+strings.Join(answers, "\n\ndata: ")+"\n\n")
		default:
			w.Header().Set("Content-Type", "application/json")
			say(w, answers[0])
		}
	}
}

func events(w writer, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	say(w, text)
	_ = nethttp.NewResponseController(w).Flush()
}

// run serves the standard streams. It handles one request at a time, except for the tool "aside".
func (f fake) run() {
	say(os.Stdout, f.get("banner"))
	end := cmp.Or(f.get("line end"), "\n")
	for lines := bufio.NewReader(os.Stdin); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		m := f.receive(line)
		answer := func(m message) {
			for _, answer := range f.answer(m) {
				say(os.Stdout, answer+end)
			}
		}
		switch m.Params.Name {
		case "die":
			syscall.Exit(3)
		case "answer and exit":
			say(os.Stdout, m.reply(textResult("bye")))
			return
		case "close stdin":
			_ = os.Stdin.Close()
			answer(m)
			f.waitFor("go on")
		case "aside":
			m.Params.Name = "wait"
			go answer(m)
		case "flood":
			f.flood(m)
		case "environment":
			dir, _ := os.Getwd()
			all, _ := json.Marshal(object{"env": os.Environ(), "args": os.Args, "dir": dir})
			say(os.Stderr, strings.Join(append(os.Environ(), os.Args...), "\n")+"\n"+m.argument("print")+"\nthat is all\n")
			say(os.Stdout, m.reply(textResult(string(all)))+end)
		default:
			answer(m)
		}
	}
}

// flood prints for ever, and reads nothing more.
func (f fake) flood(m message) {
	out := map[string]*os.File{"stdout": os.Stdout, "stderr": os.Stderr}[m.argument("on")]
	text := m.argument("text")
	say(out, strings.ReplaceAll(m.argument("start"), "ID", string(m.ID)))
	for n := 0; ; n++ {
		say(out, strings.ReplaceAll(text, "ID", fmt.Sprint(1000+n)))
		if n == 10_000 {
			f.note("flooded")
		}
	}
}
