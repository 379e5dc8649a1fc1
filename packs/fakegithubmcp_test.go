package packs_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// fakeGitHubMCP imitates GitHub's MCP server, in the arguments, replies and errors that the pack relies on.
type fakeGitHubMCP struct {
	*fakeGitHub
	// takesHeadSHA says that merge_pull_request takes expectedHeadSha, as it does after v1.10.1.
	takesHeadSHA bool
}

// signatures has each tool's arguments besides owner and repo. A name with ? is optional.
var signatures = map[string]string{
	"get_file_contents":     "path? ref? sha?",
	"get_me":                "",
	"get_commit":            "sha perPage?",
	"list_commits":          "sha? perPage?",
	"pull_request_read":     "method pullNumber page? perPage?",
	"list_pull_requests":    "head? base? state? sort? direction? perPage?",
	"issue_read":            "method issue_number page? perPage?",
	"list_issues":           "orderBy? direction? perPage?",
	"merge_pull_request":    "pullNumber commit_title? commit_message? merge_method?",
	"create_pull_request":   "title head base body? draft? maintainer_can_modify? reviewers?",
	"update_pull_request":   "pullNumber title? body? state? base? draft? maintainer_can_modify? reviewers?",
	"create_or_update_file": "branch path content message sha?",
	"delete_file":           "branch path message",
	"push_files":            "branch files message",
	"create_branch":         "branch from_branch?",
	"add_issue_comment":     "issue_number body? reaction? comment_id?",
	"issue_write":           "method issue_number? title? body? state? labels? assignees? milestone?",
	"add_issue_reaction":    "issue_number content",
}

func (h fakeGitHubMCP) definition(tool string) object {
	properties, required := object{}, []string{}
	signature := "owner repo " + signatures[tool]
	if h.takesHeadSHA && tool == "merge_pull_request" {
		signature += " expectedHeadSha?"
	}
	for word := range strings.FieldsSeq(signature) {
		name, optional := strings.CutSuffix(word, "?")
		schema := object{"type": "string"}
		switch name {
		case "pullNumber", "issue_number", "page", "perPage", "milestone", "comment_id":
			schema = object{"type": "number"}
		case "draft", "maintainer_can_modify":
			schema = object{"type": "boolean"}
		case "reviewers", "labels", "assignees":
			schema = object{"type": "array", "items": schema}
		case "files":
			schema = object{"type": "array", "items": object{"type": "object", "properties": object{"path": schema, "content": schema}}}
		}
		properties[name] = schema
		if !optional {
			required = append(required, name)
		}
	}
	return object{
		"name": tool, "inputSchema": object{"type": "object", "properties": properties, "required": required},
		"annotations": object{"readOnlyHint": reading.MatchString(tool)},
	}
}

var (
	reading = regexp.MustCompile(`^(get|list)_|^(issue|pull_request)_read$`)
	tags    = regexp.MustCompile(`<[^>]*>`)
)

// upstream also lists the pack's other tools, whose contracts name no argument but owner and repo.
func (h fakeGitHubMCP) upstream(t *testing.T) upstream {
	var tools []object
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(signatures)), maps.Keys(read(t, "github").Tools))))) {
		tools = append(tools, h.definition(name))
	}
	return func(request []byte) []byte {
		var m message
		if json.Unmarshal(request, &m) != nil || m.ID == nil {
			return nil
		}
		reply := object{"jsonrpc": "2.0", "id": m.ID}
		switch m.Method {
		case "initialize":
			reply["result"] = object{"protocolVersion": "2025-11-25", "capabilities": object{"tools": object{}}, "serverInfo": object{"name": "github-mcp-server", "version": "1"}}
		case "tools/list":
			reply["result"] = object{"tools": tools}
		case "tools/call":
			content, failure := h.answer(m.Params.Name, m.Params.Arguments)
			reply["result"] = (object{"content": content})
			if failure == "" {
				break
			}
			if strings.HasPrefix(failure, "failed to get issue") { // these are errors of the protocol, not of the tool
				delete(reply, "result")
				reply["error"] = object{"code": 0, "message": failure}
			} else {
				reply["result"] = object{"isError": true, "content": textBlocks(failure)}
			}
		default:
			reply["error"] = object{"code": -32601, "message": "method not found"}
		}
		encoded, _ := json.Marshal(reply)
		return encoded
	}
}

// toolError is the panic value with which a tool fails.
type toolError string

type blocks []object

func textBlocks(msg string) blocks { return blocks{{"type": "text", "text": msg}} }

func (h fakeGitHubMCP) answer(tool string, args object) (content blocks, failure string) {
	defer func() {
		if cause := recover(); cause != nil {
			failure = string(cause.(toolError))
		}
	}()
	result := h.call(tool, args)
	if content, is := result.(blocks); is {
		return content, ""
	}
	encoded, _ := json.Marshal(sanitised(result))
	return textBlocks(string(encoded)), ""
}

func sanitised(v any) any {
	switch v := v.(type) {
	case []object:
		list := []any{}
		for _, item := range v {
			list = append(list, sanitised(item))
		}
		return list
	case object:
		clean := object{}
		for key, value := range v {
			clean[key] = sanitised(value)
			if key == "title" || key == "body" || key == "message" {
				clean[key] = html.EscapeString(tags.ReplaceAllString(text(value), ""))
			}
		}
		return clean
	}
	return v
}

// step makes one API request. If that fails, the tool fails with the message that the real server would give.
func (h fakeGitHubMCP) step(name string, args object) any {
	answer, f := h.do(name, args)
	if f == nil {
		return answer
	}
	msg := fmt.Sprintf("%s https://api.github.example/repos/octo/app: %d %s []", cmp.Or(methods[strings.Fields(name)[0]], "POST"), f.status, f.message)
	if f.status == 422 {
		msg = f.message
	} else if strings.Contains(f.message, "rate limit") {
		msg = "GitHub API rate limit exceeded. Wait before retrying."
	}
	if name == "get commit" {
		name += ": " + text(args["sha"])
	}
	panic(toolError("failed to " + name + ": " + msg))
}

var methods = map[string]string{"get": "GET", "list": "GET", "merge": "PUT", "create/update": "PUT", "update": "PATCH"}

func reference(answer any) object {
	made := answer.(object)
	return object{"id": fmt.Sprint(cmp.Or(made["id"], made["number"])), "url": text(made["html_url"])}
}

func (h fakeGitHubMCP) call(tool string, args object) any {
	switch method := text(args["method"]); tool {
	case "pull_request_read":
		pull := h.step("get pull request", args)
		if method == "get" {
			return pull
		}
		return textBlocks("what " + method + " gives")
	case "issue_read":
		if number(args["issue_number"]) == 0 {
			panic(toolError("missing required parameter: issue_number"))
		}
		return h.step(map[string]string{"get": "get issue", "get_comments": "get issue comments"}[method], args)
	case "get_me":
		return author(nil)
	case "list_issues":
		return object{"issues": h.step("list issues", args)}
	case "issue_write":
		return reference(h.step(method+" issue", args))
	case "add_issue_reaction":
		return reference(h.step("add reaction to issue", args))
	case "add_issue_comment":
		if args["reaction"] == nil {
			return reference(h.step("create comment", args))
		}
		reaction := reference(h.step("add reaction to issue", args))
		if args["body"] == nil {
			return reaction
		}
		return object{"reaction": reaction, "comment": reference(h.step("create comment", args))}
	case "merge_pull_request":
		if h.takesHeadSHA {
			args["sha"] = args["expectedHeadSha"]
		}
		return object{"merged": h.step("merge pull request", args).(object)["merged"]}
	case "create_pull_request", "update_pull_request":
		pull := h.step(strings.ReplaceAll(tool, "_", " "), args).(object)
		if args["reviewers"] != nil {
			h.step("request reviewers", object{"pullNumber": pull["number"], "requested_reviewers": args["reviewers"]})
		}
		return reference(pull)
	case "get_commit", "list_commits", "list_pull_requests":
		return h.step(strings.ReplaceAll(tool, "_", " "), args)
	}
	return h.files(tool, args)
}

func (h fakeGitHubMCP) files(tool string, args object) any {
	path := text(args["path"])
	listing, missing := h.do("get files", object{"sha": cmp.Or(args["branch"], args["ref"])})
	files, _ := listing.(map[string]string)
	content, exists := files[path]
	switch tool {
	case "create_branch":
		return h.step("create branch", object{"branch": args["branch"], "sha": args["from_branch"]})
	case "create_or_update_file":
		if exists && args["sha"] == nil {
			panic(toolError("File already exists at " + path + ". You must provide the current file's SHA when updating."))
		} else if exists && args["sha"] != blob(content) {
			panic(toolError("SHA mismatch: provided SHA " + text(args["sha"]) + " is stale."))
		}
		return h.step("create/update file", args)
	case "delete_file", "push_files":
		changes := object{}
		if list, is := args["files"].([]any); is {
			for _, file := range list {
				changes[text(file.(object)["path"])] = file.(object)["content"]
			}
		} else {
			changes[path] = nil
		}
		if missing != nil {
			h.step("create branch", object{"branch": args["branch"]})
		}
		return h.step("update reference", object{"branch": args["branch"], "message": args["message"], "files": changes})
	}
	if missing != nil {
		panic(toolError("failed to resolve git reference: failed to get final reference for \"refs/heads/x\": GET https://api.github.example/ref: 404 Not Found []"))
	}
	_, down := h.do("get contents", object{})
	if exists && down == nil { // the real server treats any failure as a missing file
		return append(textBlocks("successfully downloaded text file (SHA: "+blob(content)+")"), object{"type": "resource", "resource": object{"uri": "repo://file", "text": content}})
	}
	for name := range files {
		if strings.HasSuffix(name, path) {
			return textBlocks(fmt.Sprintf(`Resolved potential matches in the repository tree (resolved refs: {}, matching files: [%q]).`, name))
		}
	}
	panic(toolError("Failed to get file contents. The path does not point to a file or directory, or the file does not exist in the repository."))
}
