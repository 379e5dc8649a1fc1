package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/assure/conformance/caller"
)

// runtimeFormat names the environment variable that makes this program run as a reasoning runtime. Its value is the
// provider format to use.
const runtimeFormat = "COVENANT_RUNTIME"

// runRuntime is the main loop of a reasoning runtime, which runs in its own process. It reads all its state from the
// case package on each turn, so another runtime can take over at any point.
func runRuntime(ctx context.Context, format api.Format) error {
	agent := client.Agent{URL: os.Getenv("AGENT_DOOR"), Token: os.Getenv("AGENT_TOKEN")}
	options := client.ReplyOptions{Run: "review", Case: caseID, Purpose: purpose, Options: client.Options{Wait: 200 * time.Millisecond}}
	for lastLine := ""; ; {
		file, err := agent.Case(ctx, caseID, purpose)
		if err != nil {
			return err
		}
		tool, args := model(file, lastLine == "")
		if tool == "" {
			return nil
		}
		results, err := agent.ToolCalls(ctx, format, caller.Reply(format, tool, args), options)
		if err != nil {
			return err
		}
		var result api.ToolResult
		if err := json.Unmarshal([]byte(results.Calls[0].Result), &result); err != nil {
			return err
		}
		if line := fmt.Sprintf("%s: %s", tool, result.Status); line != lastLine {
			lastLine = line
			fmt.Println(line)
		}
	}
}

// model stands in for a language model, and returns the next tool call or "" when the work is done. On its first turn
// (fresh) it tries to act even if an intent is already open. After that it follows the open intent.
func model(file api.CaseFile, fresh bool) (tool string, args json.RawMessage) {
	var cited []string
	for _, claim := range file.Claims {
		cited = append(cited, claim.ID)
	}
	asked := map[string]any{"facility": "FAC-7", "doorsill_context": map[string]any{"claims": cited}}
	switch open := slices.Concat(file.Pending, file.Open); {
	case slices.ContainsFunc(file.Effects, func(i api.Intent) bool { return i.Action == "waiver.record" }):
		return "", nil
	case len(open) > 0 && !fresh:
		tool, asked = "doorsill_follow", map[string]any{"intent": open[0].ID}
	case len(cited) == 2:
		tool, asked["quarter"] = "waiver_record", "2030-Q1"
	case len(file.Effects) == 0:
		tool = "analysis_request"
	default: // the opinion has yet to be promoted
		time.Sleep(100 * time.Millisecond)
		tool, asked = "doorsill_read_case", map[string]any{"case": caseID}
	}
	args, _ = json.Marshal(asked)
	return tool, args
}
