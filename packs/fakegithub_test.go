package packs_test

import (
	"cmp"
	"crypto/sha1"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// fakeGitHub is an in-memory GitHub with one repository, octo/app. The tests check outcomes against its state.
type fakeGitHub struct {
	mu       sync.Mutex
	serial   int
	branches map[string]*commit
	commits  map[string]*commit
	// topics has issues and pull requests, which share their numbers.
	topics   map[int]object
	comments map[int][]object
	faults   map[string]fault
}

type commit struct {
	sha, message string
	parent       *commit
	files        map[string]string
}

// fault is an error response from GitHub. If late is set, the effect is applied first.
type fault struct {
	status  int
	message string
	late    bool
}

var notFound = &fault{status: 404, message: "Not Found"}

func newFakeGitHub() *fakeGitHub {
	h := &fakeGitHub{branches: map[string]*commit{}, commits: map[string]*commit{}, topics: map[int]object{}, comments: map[int][]object{}, faults: map[string]fault{}}
	h.branches["main"] = &commit{files: map[string]string{}}
	h.push("main", "Start", object{"README": "hello\n", "docs/new.txt": "a namesake\n"})
	return h
}

func text(v any) string { s, _ := v.(string); return s }

func number(v any) (n int) { _, _ = fmt.Sscan(fmt.Sprint(v), &n); return n }

func blob(content string) string {
	return fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
}

// push commits files to a branch. A file whose content is nil is deleted.
func (h *fakeGitHub) push(branch, message string, files object) string {
	parent := h.branches[branch]
	c := &commit{sha: blob(fmt.Sprint("commit ", len(h.commits))), message: message, parent: parent, files: maps.Clone(parent.files)}
	for path, content := range files {
		c.files[path] = text(content)
		if content == nil {
			delete(c.files, path)
		}
	}
	h.branches[branch], h.commits[c.sha] = c, c
	return c.sha
}

func (h *fakeGitHub) resolve(ref string) *commit {
	return cmp.Or(h.commits[ref], h.branches[strings.NewReplacer("refs/heads/", "", "heads/", "", "HEAD", "main").Replace(cmp.Or(ref, "main"))])
}

// fail makes the next request of a step fail.
func (h *fakeGitHub) fail(step string, f fault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.faults[step] = f
}

// do is one request of the API.
func (h *fakeGitHub) do(step string, args object) (any, *fault) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f, fails := h.faults[step]
	delete(h.faults, step)
	if fails && !f.late {
		return nil, &f
	}
	answer, refusal := h.git(step, args)
	if answer == nil && refusal == nil {
		answer, refusal = h.issues(step, args)
	}
	if fails {
		return nil, &f
	}
	return answer, refusal
}

// must makes a request directly, bypassing Doorsill, and panics if it fails.
func (h *fakeGitHub) must(step string, args object) object {
	answer, refusal := h.do(step, args)
	if refusal != nil {
		panic(fmt.Sprint(step, ": ", *refusal))
	}
	return answer.(object)
}

// file is a file's content, and the number of commits on its branch.
func (h *fakeGitHub) file(branch, path string) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.branches[branch] == nil {
		return "(no branch)"
	}
	commits := 0
	for c := h.branches[branch]; c.sha != ""; c = c.parent {
		commits++
	}
	return fmt.Sprint(cmp.Or(h.branches[branch].files[path], "(missing)"), "@", commits)
}

// count is the number of issues, pull requests and comments that have this title or body.
func (h *fakeGitHub) count(words string) (n int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for topic := range h.topics {
		for _, item := range slices.Concat(h.comments[topic], []object{h.topics[topic]}) {
			if item["title"] == words || item["body"] == words {
				n++
			}
		}
	}
	return n
}

func (h *fakeGitHub) git(step string, args object) (any, *fault) {
	branch, at := text(args["branch"]), h.resolve(text(args["sha"]))
	switch step {
	case "get commit":
		if at == nil {
			return nil, &fault{status: 422, message: "No commit found for SHA: " + text(args["sha"])}
		}
		return object{"sha": at.sha}, nil
	case "list commits":
		list := []object{}
		for ; at.sha != ""; at = at.parent {
			list = append(list, object{"sha": at.sha, "commit": object{"message": at.message}})
		}
		return list, nil
	case "get files", "get contents":
		if at == nil {
			return nil, notFound
		}
		return at.files, nil
	case "create branch":
		if h.branches[branch] != nil {
			return nil, &fault{status: 422, message: "Reference already exists"}
		}
		h.branches[branch] = at
		return object{"object": object{"sha": at.sha}}, nil
	case "update reference":
		return object{"object": object{"sha": h.push(branch, text(args["message"]), args["files"].(object))}}, nil
	case "create/update file":
		if h.branches[branch] == nil {
			return nil, notFound
		}
		sha := h.push(branch, text(args["message"]), object{text(args["path"]): args["content"]})
		return object{"commit": object{"sha": sha}, "content": object{"sha": blob(text(args["content"]))}}, nil
	}
	return nil, nil
}

// author is the token's own account, unless a test acts as another.
func author(args object) object { return object{"login": cmp.Or(args["as"], "ada")} }

func (h *fakeGitHub) issues(step string, args object) (any, *fault) {
	h.serial++
	n := number(cmp.Or(args["pullNumber"], args["issue_number"]))
	if step == "create issue" || step == "create pull request" {
		n = len(h.topics) + 1
		h.topics[n] = object{"number": n, "state": "open", "user": author(args), "html_url": fmt.Sprint("https://github.example/octo/app/issues/", n)}
		if args["head"] != nil {
			maps.Copy(h.topics[n], object{"head": object{"ref": args["head"]}, "base": object{"ref": args["base"]}, "draft": false, "merged": false})
		}
	}
	topic := h.topics[n]
	switch {
	case step == "list issues" || step == "list pull requests":
		list := []object{}
		for n := len(h.topics); n > 0; n-- {
			head, isPull := h.topics[n]["head"].(object)
			if isPull == (step == "list pull requests") && (!isPull || "octo:"+text(head["ref"]) == args["head"]) {
				list = append(list, maps.Clone(h.topics[n]))
			}
		}
		return list, nil
	case topic == nil:
		return nil, notFound
	case step == "get issue comments":
		all, from := h.comments[n], (number(args["page"])-1)*100
		return append([]object{}, all[min(from, len(all)):min(from+100, len(all))]...), nil
	case step == "create comment":
		h.comments[n] = append(h.comments[n], object{"id": 5_000_000_000 + h.serial, "body": args["body"], "user": author(args)})
		topic["comments"] = len(h.comments[n])
		return h.comments[n][len(h.comments[n])-1], nil
	case step == "add reaction to issue":
		return object{"id": h.serial}, nil
	}
	if head, is := topic["head"].(object); is && topic["merged"] == false {
		topic["head"] = object{"ref": head["ref"], "sha": h.branches[text(head["ref"])].sha}
	}
	if step == "merge pull request" {
		if args["sha"] != nil && args["sha"] != topic["head"].(object)["sha"] {
			return nil, &fault{status: 409, message: "Head branch was modified. Review and try the merge again."}
		}
		topic["merged"], topic["state"], topic["merged_by"] = true, "closed", author(args)["login"]
	}
	if args["state"] == "closed" {
		topic["closed_by"] = author(args)["login"]
	}
	if !strings.HasPrefix(step, "get ") {
		topic["updated_at"] = fmt.Sprintf("2026-01-01T%02d:%02d:00Z", h.serial/60%24, h.serial%60)
		for _, field := range []string{"title", "body", "state", "labels", "requested_reviewers"} {
			if args[field] != nil {
				topic[field] = args[field]
			}
		}
	}
	return maps.Clone(topic), nil
}
