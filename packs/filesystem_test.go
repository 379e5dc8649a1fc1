package packs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// folder is the directory that the filesystem server may use.
type folder string

func (f folder) at(name string) string { return filepath.Join(string(f), name) }

func (f folder) put(name, text string) {
	if err := os.WriteFile(f.at(name), []byte(text), 0o600); err != nil {
		panic(err)
	}
}

func (f folder) get(name string) string {
	text, err := os.ReadFile(f.at(name))
	if os.IsNotExist(err) {
		return "(missing)"
	} else if err != nil {
		return "(a directory)"
	}
	return string(text)
}

func filesystem(t *testing.T) (*site, folder) {
	t.Parallel()
	root := Must(filepath.EvalSymlinks(t.TempDir()))(t)
	return serve(t, "filesystem", npm(t, "server-filesystem", []string{"HOME=" + root}, root), root), folder(root)
}

func write(path, content string) object { return object{"path": path, "content": content} }

func move(from, to string) object { return object{"source": from, "destination": to} }

func edit(path string, pairs ...string) object {
	edits := []object{}
	for i := 0; i < len(pairs); i += 2 {
		edits = append(edits, object{"oldText": pairs[i], "newText": pairs[i+1]})
	}
	return object{"path": path, "edits": edits}
}

func TestFilesystemReadsAndWrites(t *testing.T) {
	s, f := filesystem(t)
	outside := folder(t.TempDir())

	s.run("every spelling is one resource", func(s *site) {
		first := s.pending("write_file", write("a.txt", "one"))
		Want(s, "file:"+f.at("a.txt"), first.Resource)
		for _, path := range []string{"./d/../a.txt", f.at("a.txt"), "~/a.txt"} {
			Want(s, first.ID, s.pending("write_file", write(path, "one")).ID)
		}
		Want(s, "(missing)", f.get("a.txt"))
		s.wantContains(s.json(s.approveAndWant(first, api.Verified).Content), "Successfully wrote")
		said, calls := s.callRead("read_multiple_files", object{"paths": []string{"./d/../a.txt", "none"}})
		s.wantContains(said, f.at("a.txt")+`:\none`, f.at("none")+": Error")
		Want(s, "one 1", f.get("a.txt"), calls)
	})
	s.run("a read is one call, and gives the server's own words", func(s *site) {
		f.put("r.txt", "first\nsecond\n")
		for words, args := range map[string]object{
			`first\nsecond`: {"path": "r.txt"}, `"first"`: {"path": "r.txt", "head": 1}, "ENOENT": {"path": "none"},
			"EISDIR": {"path": "."}, "outside allowed directories": {"path": outside.at("x")},
		} {
			for _, tool := range []string{"read_text_file", "read_file"} {
				said, calls := s.callRead(tool, args)
				s.wantContains(said, words)
				Want(s, "1", calls)
			}
		}
	})
	s.run("a write is bound to the last whole read", func(s *site) {
		f.put("b.txt", "old\nrest\n")
		s.callRead("read_text_file", object{"path": "b.txt"})
		f.put("b.txt", "theirs\nrest\n")
		s.callRead("read_text_file", object{"path": "b.txt", "head": 1})
		s.callRead("get_file_info", object{"path": "b.txt"})
		s.wantRefused("write_file", write("b.txt", "ours\n"), "409 state_changed", "file.text")
		s.wantRefused("edit_file", edit("b.txt", "rest", "ours"), "409 state_changed", "file.text")
		s.callRead("read_text_file", object{"path": "b.txt"})
		s.callRead("read_text_file", object{"path": "b.txt", "tail": 1})
		i := s.pending("write_file", write("b.txt", "ours\n"))
		s.wantContains(s.diff(i), "-theirs\n", "+ours\n")
		s.approveAndWant(i, api.Verified)
		Want(s, "ours\n", f.get("b.txt"))
	})
	s.run("the content that is there verifies", func(s *site) {
		for name, text := range map[string]string{"same.txt": "same", "empty.txt": "", "error.txt": "ENOENT: no such file"} {
			s.approveAndWant(s.pending("write_file", write(name, text)), api.Verified)
			s.approveAndWant(s.pending("write_file", write(name, text)), api.Verified)
			Want(s, text, f.get(name))
		}
	})
	s.run("the same write after the file is deleted or changed is sent again", func(s *site) {
		for _, interfere := range []func(){func() { Check(s, os.Remove(f.at("again"))) }, func() { f.put("again", "theirs") }} {
			f.put("again", "before")
			s.verifyUnseen(s.pending("write_file", write("again", "ours")))
			interfere()
			s.approveAndWant(s.pending("write_file", write("again", "ours")), api.Verified)
			Want(s, "ours", f.get("again"))
		}
	})
	s.run("what cannot be written is refused at once", func(s *site) {
		Check(s, os.Symlink(string(outside), f.at("link")))
		f.put("plain", "")
		for path, words := range map[string]string{
			outside.at("x"): "outside allowed directories", "link/x": "symlink target outside", ".": "EISDIR", "plain/x": "ENOTDIR", `C:\x`: "Windows-style",
		} {
			s.wantRefused("write_file", write(path, "x"), "403 precondition_failed", words)
			s.wantRefused("edit_file", edit(path, "x", "y"), "403 precondition_failed", words)
		}
		s.wantRefused("create_directory", object{"path": outside.at("x")}, "403 precondition_failed", "outside allowed directories")
		s.wantRefused("move_file", move("plain", outside.at("x")), "403 precondition_failed", "outside allowed directories")
		Want(s, "(missing)", outside.get("x"))
	})
	s.run("an error holds nothing up", func(s *site) {
		s.approveAndWant(s.pending("write_file", write("p/q/c.txt", "c")), api.Failed, "ENOENT")
		s.approveAndWant(s.pending("create_directory", object{"path": "p/q"}), api.Verified)
		s.approveAndWant(s.pending("create_directory", object{"path": "p/q"}), api.Verified)
		s.approveAndWant(s.pending("write_file", write("p/q/c.txt", "c")), api.Verified)
		s.approveAndWant(s.pending("create_directory", object{"path": "p/q/c.txt"}), api.Failed, "EEXIST")
		Want(s, "c", f.get("p/q/c.txt"))
	})
	s.run("a move", func(s *site) {
		f.put("m1", "moved")
		f.put("m2", "in the way")
		s.wantRefused("move_file", move("m1", "m2"), "403 precondition_failed", "Destination already exists")
		s.wantRefused("move_file", move("m0", "m3"), "403 precondition_failed", "ENOENT")
		s.approveAndWant(s.pending("move_file", move("m1", "box/m1")), api.Failed, "ENOENT")
		Check(s, os.Mkdir(f.at("box"), 0o700))
		s.approveAndWant(s.pending("move_file", move("m1", "box/m1")), api.Verified)
		s.approveAndWant(s.pending("move_file", move("box", "box/inner")), api.Failed, "EINVAL")
		s.approveAndWant(s.pending("move_file", move("box", "crate")), api.Verified)
		Want(s, "(missing) in the way moved", f.get("m1"), f.get("m2"), f.get("crate/m1"))
	})
	s.run("a change after review stops it", func(s *site) {
		for tool, args := range map[string]object{"write_file": write("s.txt", "ours"), "edit_file": edit("s.txt", "old", "ours"), "move_file": move("s.txt", "t.txt")} {
			f.put("s.txt", "old")
			i := s.pending(tool, args)
			f.put("s.txt", "old, and theirs")
			s.approveAndWant(i, api.Stopped, "state_changed")
			Want(s, "old, and theirs (missing)", f.get("s.txt"), f.get("t.txt"))
		}
	})
}

func TestFilesystemEdits(t *testing.T) {
	s, f := filesystem(t)
	var long strings.Builder
	for n := range 3000 {
		fmt.Fprintf(&long, "line %d of a long file\n", n)
	}
	for _, c := range []struct {
		name, before, after, shown string
		edits                      []string
	}{
		{"exact", "a\nb\na\n", "$&é😀\nb\na\n", "+$&é😀\n", []string{"a", "$&é😀"}},
		{"loose", "\tif x {\n\t\ty\n\t}\n", "\tif z {\n\t}\n", "+\tif z {\n", []string{"if x {\n y", "if z {"}},
		{"one upon another", "a\n", "c\n", "+c\n", []string{"a", "b", "b", "c"}},
		{"CRLF", "a\r\nb\r\n", "a\nc\n", "+c\n", []string{"b", "c"}},
		{"CRLF alone", "a\r\n", "a\n", "-a\r\n+a\n", []string{"a", "a"}},
		{"no change", "a\n", "a\n", "", []string{"a", "a"}},
		{"a last newline comes", "a", "a\n", "+a\n", []string{"a", "a\n"}},
		{"a last newline goes", "a\nb\n", "a\nb", "-b\n", []string{"b\n", "b"}},
		{"emptied", "a\n", "", "-a\n", []string{"a\n", ""}},
		{"like a diff", "```\n@@ -1 +1 @@\n-- a\n```\n", "```\n@@ -1 +1 @@\n++ b\n```\n", "+++ b\n", []string{"-- a", "++ b"}},
		{"far apart", long.String(), strings.NewReplacer("line 7 ", "seven\n", "line 2900 of a long file\n", "").Replace(long.String()), "+seven\n",
			[]string{"line 7 ", "seven\n", "line 2900 of a long file\n", ""}},
	} {
		s.run(c.name, func(s *site) {
			f.put(c.name, c.before)
			i := s.pending("edit_file", edit(c.name, c.edits...))
			s.wantContains(s.diff(i), c.shown)
			Want(s, fmt.Sprint(c.before, " ", strings.Contains(c.before, "\r\n")), f.get(c.name), strings.Contains(i.Summary, "CRLF"))
			s.approveAndWant(i, api.Verified)
			Want(s, c.after, f.get(c.name))
		})
	}
	s.run("a dry run", func(s *site) {
		f.put("dry", "a\r\n")
		args := edit("dry", "a", "b")
		args["dryRun"] = true
		s.wantContains(s.json(s.approveAndWant(s.pending("edit_file", args), api.Verified).Content), "+b")
		Want(s, "a\r\n", f.get("dry"))
	})
	s.run("a dry run of a file that has changed since", func(s *site) {
		f.put("stale", "a\n")
		args := edit("stale", "a", "b")
		args["dryRun"] = true
		s.verifyUnseen(s.pending("edit_file", args))
		f.put("stale", "other\n")
		s.wantRefused("edit_file", args, "409 done_before", "no longer as it left it")
	})
	s.run("a name that looks like a diff", func(s *site) {
		for _, name := range []string{"n\n@@ -1,1 +1,1 @@\n-a\n+b\n`", "n\n===\nIndex: é\n"} {
			f.put(name, "a\nkeep\n")
			i := s.pending("edit_file", edit(name, "a\nkeep", "gone"))
			Want(s, "@@ -1,2 +1,1 @@\n-a\n-keep\n+gone\n", s.diff(i))
			s.approveAndWant(i, api.Verified)
			Want(s, "gone\n", f.get(name))
		}
	})
	s.run("a link to a name that starts like its own", func(s *site) {
		f.put("link\n===", "a\n")
		Check(s, os.Symlink(f.at("link\n==="), f.at("link")))
		s.wantRefused("edit_file", edit("link", "a", "b"), "403 precondition_failed", "use that path")
		Check(s, os.Mkdir(f.at("real"), 0o700))
		Check(s, os.Symlink(f.at("real"), f.at("linked")))
		s.wantRefused("write_file", write("linked/new\nname", "b"), "403 precondition_failed", "use that path")
	})
	s.run("a failing edit", func(s *site) {
		f.put("fails", "a\n")
		i := s.pending("edit_file", edit("fails", "a", "b", "nowhere", "c"))
		s.wantContains(i.Summary+string(i.Review.Notes), "which will fail", "Could not find exact match")
		s.approveAndWant(i, api.Failed, "Could not find exact match for edit:\nnowhere")
		s.approveAndWant(s.pending("edit_file", edit("none", "a", "b")), api.Failed, "ENOENT")
		Want(s, "a\n (missing)", f.get("fails"), f.get("none"))
		s.approveAndWant(s.pending("edit_file", edit("fails", "a", "b")), api.Verified)
	})
	s.run("an edit that could not be read back", func(s *site) {
		f.put("huge", strings.Repeat(long.String(), 8))
		var pairs []string
		for n := range 20 {
			pairs = append(pairs, fmt.Sprintf("line %d00 ", n+1), "")
		}
		s.wantRefused("edit_file", edit("huge", pairs...), "403 precondition_failed", "make fewer edits")
		s.approveAndWant(s.pending("edit_file", edit("huge", pairs[:24]...)), api.Verified)
	})
}

func TestFilesystemInDoubt(t *testing.T) {
	s, f := filesystem(t)
	for tool, c := range map[string]struct {
		args  func(name string) object
		after string
	}{
		"write_file":       {func(name string) object { return write(name, "new") }, "new (missing)"},
		"edit_file":        {func(name string) object { return edit(name, "old", "old, old") }, "old, old (missing)"},
		"move_file":        {func(name string) object { return move(name, name+"2") }, "(missing) old"},
		"create_directory": {func(name string) object { return object{"path": name + "2"} }, "old (a directory)"},
	} {
		s.run(tool, func(s *site) {
			f.put(tool, "old")
			s.injectFault(tool, replyLost, nil)
			i := s.approveAndWant(s.pending(tool, c.args(tool)), api.Verified)
			Want(s, c.after+" 1 in_doubt", f.get(tool), f.get(tool+"2"), len(i.Attempts), i.Attempts[0].Outcome)

			name := tool + "-lost"
			f.put(name, "old")
			s.injectFault(tool, requestLost, nil)
			i = s.pending(tool, c.args(name))
			if tool == "write_file" {
				s.approveAndWant(i, api.Escalated, "evidence_disagrees")
			} else {
				s.approveAndWantDoubt(i)
			}
			Want(s, "old (missing)", f.get(name), f.get(name+"2"))
		})
	}
	s.run("another's change is not taken for ours", func(s *site) {
		for name, theirs := range map[string]string{"as long": "odd", "with ours in it": "new and more"} {
			f.put(name, "old")
			s.injectFault("edit_file", requestLost, func() { f.put(name, theirs) })
			s.approveAndWant(s.pending("edit_file", edit(name, "old", "new")), api.Escalated, "evidence_disagrees")
		}
		s.injectFault("write_file", requestLost, func() { f.put("raced", "theirs") })
		s.approveAndWant(s.pending("write_file", write("raced", "ours")), api.Escalated, "evidence_disagrees")
	})
}

func TestFilesystemDoesNotDamageOtherEncodings(t *testing.T) {
	s, f := filesystem(t)
	const latin = "caf\xe9\nprice=1\n"
	s.run("not UTF-8", func(s *site) {
		for _, name := range []string{"menu.txt", "menu.svg"} {
			f.put(name, latin)
			s.wantRefused("edit_file", edit(name, "price=1", "price=2"), "403 precondition_failed", "not UTF-8")
			s.wantRefused("write_file", write(name, "caf\ufffd\nprice=2\n"), "403 precondition_failed", "not UTF-8")
			Want(s, latin, f.get(name))
		}
		i := s.pending("write_file", write("menu.txt", "café\nprice=1\n"))
		s.wantContains(i.Summary+s.diff(i), "not UTF-8", "-caf\ufffd\n+café\n")
		s.approveAndWant(i, api.Verified)
	})
	s.run("only a byte that is not UTF-8 changes after review", func(s *site) {
		f.put("price.txt", "\xa3 5\n")
		i := s.pending("write_file", write("price.txt", "£ 6\n"))
		f.put("price.txt", "\xa5 5\n")
		_, err := s.admin.Approve(s.Context(), i.ID, api.Opinion{Digest: i.Digest})
		s.wantContains(fmt.Sprint(err, Must(s.agent.Intent(s.Context(), i.ID, Patience))(s).Reasons), "state_changed", "encoding.invalid")
		Want(s, "\xa5 5\n", f.get("price.txt"))
	})
	s.run("UTF-8 that has U+FFFD", func(s *site) {
		f.put("own.txt", "\ufffd 1\n")
		s.approveAndWant(s.pending("edit_file", edit("own.txt", "1", "2")), api.Verified)
		Want(s, "\ufffd 2\n", f.get("own.txt"))
	})
}

func TestFilesystemRefusesAChangeThroughALink(t *testing.T) {
	s, f := filesystem(t)
	Check(t, os.Mkdir(f.at("dir"), 0o700))
	f.put("dir/real", "old")
	f.put("plain", "")
	Check(t, os.Symlink("dir/real", f.at("file-link")))
	Check(t, os.Symlink("dir", f.at("dir-link")))
	s.run("it names the real path", func(s *site) {
		const refused = "403 precondition_failed"
		s.wantRefused("write_file", write("file-link", "new"), refused, "leads to "+f.at("dir/real"))
		s.wantRefused("edit_file", edit("dir-link/real", "old", "new"), refused, "leads to "+f.at("dir/real"))
		s.wantRefused("write_file", write("dir-link/new", "new"), refused, "leads to "+f.at("dir/new"))
		s.wantRefused("move_file", move("file-link", "moved"), refused, "move "+f.at("dir/real")+" to")
		s.wantRefused("move_file", move("dir-link", "moved"), refused, "move "+f.at("dir")+" to")
		s.wantRefused("move_file", move("plain", "dir-link/moved"), refused, "to "+f.at("dir/moved"))
		Want(s, "old", f.get("dir/real"))
	})
}

func TestFilesystemWhoseOwnFolderIsALink(t *testing.T) {
	t.Parallel()
	f, link := folder(t.TempDir()), filepath.Join(t.TempDir(), "link")
	Check(t, os.Symlink(string(f), link))
	serve(t, "filesystem", npm(t, "server-filesystem", nil, link), link).run("a write", func(s *site) {
		s.approveAndWant(s.pending("write_file", write("a.txt", "a")), api.Verified)
		s.approveAndWant(s.pending("move_file", move("a.txt", "b.txt")), api.Verified)
		Want(s, "a", f.get("b.txt"))
	})
}
