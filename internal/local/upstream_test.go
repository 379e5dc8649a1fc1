package local_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/cli"
	"github.com/doorsill/doorsill/internal/testkit/parallel"
)

// TestMain lets the test binary also act as doorsill and as the upstream MCP server.
func TestMain(m *testing.M) {
	switch word := append(os.Args, "-")[1]; {
	case word == "upstream":
		runUpstream(os.Args[2])
	case word == "linger":
		time.Sleep(time.Hour)
	case word[0] != '-':
		os.Exit(cli.Main())
	default:
		parallel.AtLeast(8)
		m.Run()
	}
}

type object = map[string]any

// largeMessage is larger than the flow control window of a yamux stream.
const largeMessage = 400 << 10

// runUpstream is an MCP server. It reads tools.json in the folder for each tools/list, and appends each call to the
// folder's ledger.
func runUpstream(folder string) {
	fmt.Println("Welcome to the test server")
	var out sync.Mutex
	lines := bufio.NewScanner(os.Stdin)
	for lines.Buffer(nil, 4<<20); lines.Scan(); {
		var request struct {
			ID     any
			Method string
			Params struct {
				Name      string
				Arguments object
				Meta      object `json:"_meta"`
			}
		}
		if json.Unmarshal(lines.Bytes(), &request) != nil || request.ID == nil {
			continue
		}
		go func() {
			result := object{
				"protocolVersion": "2025-06-18", "capabilities": object{"tools": object{}},
				"serverInfo": object{"name": "test", "version": "1"},
			}
			switch request.Method {
			case "tools/list":
				result = object{"tools": json.RawMessage(must(os.ReadFile(filepath.Join(folder, "tools.json"))))}
			case "tools/call":
				result = handleToolCall(folder, request.Params.Name, request.Params.Arguments)
				if request.Params.Arguments["text"] == "meta" {
					result = object{"content": []object{{"type": "text", "text": fmt.Sprint(request.Params.Meta)}}}
				}
			}
			out.Lock()
			defer out.Unlock()
			fmt.Printf("%s\n", must(json.Marshal(object{"jsonrpc": "2.0", "id": request.ID, "result": result})))
		}()
	}
}

func handleToolCall(folder, tool string, arguments object) object {
	text := fmt.Sprint(os.Getpid())
	switch arguments["text"] {
	case "child":
		child := exec.Command(os.Args[0], "linger")
		must(0, child.Start())
		text = fmt.Sprint(child.Process.Pid)
	case "env":
		text = fmt.Sprint(os.Environ())
	case "large":
		text = strings.Repeat("x", largeMessage)
	case "hang":
		select {}
	}
	if tool != "look" {
		ledger := must(os.OpenFile(filepath.Join(folder, "ledger"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600))
		must(fmt.Fprintf(ledger, "%s %v in %s\n", tool, arguments["text"], filepath.Base(must(os.Getwd()))))
		must(0, ledger.Close())
	}
	switch arguments["text"] {
	case "die":
		os.Exit(3)
	case "unanswered":
		select {}
	case "slow":
		time.Sleep(500 * time.Millisecond)
	case "fail":
		return object{"isError": true, "content": []object{{"type": "text", "text": "the disk is on fire"}}}
	}
	return object{"content": []object{{"type": "text", "text": text}}}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
