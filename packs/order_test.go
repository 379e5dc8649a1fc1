package packs_test

import (
	"testing"

	"github.com/doorsill/doorsill/api"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestGitHubWritesWithNoReadbackGoInAnyOrder(t *testing.T) {
	s, h := github(t, true)
	s.run("comments", func(s *site) {
		n := h.issue()
		first := s.pending("add_issue_comment_unverified", app("issue_number", n, "body", "First"))
		s.approveAndWant(s.pending("add_issue_comment_unverified", app("issue_number", n, "body", "Second")), api.Reported)
		s.approveAndWant(first, api.Reported)
		Want(s, "1 1", h.count("First"), h.count("Second"))
	})
}

func TestFilesystemWritesGoInAnyOrder(t *testing.T) {
	s, f := filesystem(t)
	s.run("two files", func(s *site) {
		first := s.pending("write_file", write("a", "first"))
		s.approveAndWant(s.pending("write_file", write("b", "second")), api.Verified)
		s.approveAndWant(first, api.Verified)
		Want(s, "first second", f.get("a"), f.get("b"))
	})
}
