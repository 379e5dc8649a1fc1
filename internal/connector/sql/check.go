package sql

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// These are the keywords that a statement may start with. They give an author an early error; it is the database that
// enforces safety.
var (
	readKeywords  = []string{"select", "with", "values", "table", "show", "explain", "("}
	writeKeywords = []string{"insert", "update", "delete", "merge", "replace"}
	// forbiddenKeywords control the transaction or the session, which the connector manages, or work outside them.
	forbiddenKeywords = []string{
		"begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release", "prepare", "set", "reset", "discard",
		"listen", "copy", "vacuum", "attach", "detach", "pragma",
	}
)

func checkCall(node *yamlfile.Node, read bool) {
	n, verb := node.Get("query"), "query"
	exec := node.Get("exec")
	if exec.Exists() == n.Exists() {
		node.Errorf("%v", errOneStatement)
		return
	}
	if exec.Exists() {
		n, verb = exec, "exec"
	}
	switch {
	case read && verb == "exec":
		n.Errorf("changes things, and this call is a read; use query")
	case !read && verb == "query":
		n.Errorf("runs in a read-only transaction, and this call is a change; use exec")
	case read && node.Get("commit_if").Exists():
		node.Get("commit_if").Errorf("does not apply to a read, which commits nothing; use ok")
	}
	if maxRows := node.Get("max_rows"); !maxRows.HasTemplate() {
		maxRows.Int(0, math.MaxInt32, -1)
	}
	if n.HasTemplate() {
		n.Rejectf("may not contain an expression, because a value could then change the statement; " +
			"write $1, and give the value in params")
	} else if words := tokens(n.Text()); len(words) == 0 {
		n.Errorf("is empty; give one statement")
	} else {
		checkStatement(n, words, verb)
		checkParams(node.Get("params").OmitEmpty(), words)
		checkMaxRows(node.Get("max_rows"), words, verb)
	}
}

func checkStatement(n *yamlfile.Node, words []string, verb string) {
	switch first := words[0]; {
	case slices.Contains(words, ";") && first != "create": // the body of a trigger or function has its own
		n.Errorf("contains more than one statement; a call runs one")
	case verb == "query" && !slices.Contains(readKeywords, first):
		n.Errorf("starts with %s, and a query only reads; "+
			"write SELECT, or use exec in an action that changes things", strings.ToUpper(first))
	case slices.Contains(forbiddenKeywords, first):
		n.Errorf("%s cannot run here, because each call has a transaction and a session of its own", strings.ToUpper(first))
	}
}

func checkParams(params *yamlfile.Node, words []string) {
	var given []string
	for i, item := range params.Items() {
		given = append(given, fmt.Sprint("$", i+1))
		if !slices.Contains(words, given[i]) {
			item.Errorf("is never used; write %s in the statement, outside quotes", given[i])
		}
	}
	for _, word := range words {
		if placeholder.MatchString(word) && !slices.Contains(given, word) {
			params.Errorf("has no value for %s; list one for each parameter, in order", word)
			return
		}
	}
}

// checkMaxRows reports a max_rows that would not count the rows that its author expects.
func checkMaxRows(maxRows *yamlfile.Node, words []string, verb string) {
	if !maxRows.Exists() || verb != "exec" {
		return
	}
	if !slices.Contains(writeKeywords, words[0]) && words[0] != "with" {
		maxRows.Errorf("cannot be enforced, because the database does not count the rows that %s changes; "+
			"have it return a count, and test that in commit_if", strings.ToUpper(words[0]))
	}
	for i := 2; i < len(words); i++ {
		if slices.Contains([]string{"as", "materialized"}, words[i-2]) && words[i-1] == "(" && slices.Contains(writeKeywords, words[i]) {
			maxRows.Warnf("does not count the rows of the %s inside WITH; return their count, and test it in commit_if",
				strings.ToUpper(words[i]))
		}
	}
}

var (
	placeholder = regexp.MustCompile(`^\$\d+$`)
	dollarQuote = regexp.MustCompile(`^\$(?:[\pL_][\pL\d_]*)?\$`)
	token       = regexp.MustCompile(`(?s)^(?:(\s+|--[^\n]*|/\*.*?\*/)|e'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|` + "`[^`]*`" + `|\$\d+|[\pL\d_][\pL\d_$]*|.)`)
)

// tokens splits a statement into lowercase words, punctuation and quoted strings. It drops comments and trailing
// semicolons.
func tokens(statement string) (words []string) {
	for rest := strings.ToLower(statement); rest != ""; {
		match := token.FindStringSubmatch(rest)
		word := match[0]
		if quote := dollarQuote.FindString(rest); quote != "" {
			if body, _, closed := strings.Cut(rest[len(quote):], quote); closed {
				word = quote + body + quote
			}
		}
		rest = rest[len(word):]
		if match[1] == "" {
			words = append(words, word)
		}
	}
	for len(words) > 0 && words[len(words)-1] == ";" {
		words = words[:len(words)-1]
	}
	return words
}
