package record_test

import (
	"bytes"
	"errors"
	"io"
	"testing"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) { pgtest.MainParallel(m) }

// onBothDatabases runs a test against a server on each database.
func onBothDatabases(t *testing.T, test func(*testing.T, *Site)) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) { test(t, Start(t, server.Config{Database: database})) })
}

func export(t *testing.T, s *Site) []byte {
	t.Helper()
	return readAll(t, Must(s.Admin.Export(t.Context()))(t))
}

func readAll(t *testing.T, lines io.ReadCloser) []byte {
	t.Helper()
	defer lines.Close()
	return Must(io.ReadAll(lines))(t)
}

func checkpoint(t *testing.T, s *Site) string {
	t.Helper()
	return Must(s.Admin.Checkpoint(t.Context()))(t).Checkpoint
}

// newVerifier returns a verifier that trusts the current signing key.
func newVerifier(t *testing.T, s *Site) evidence.Verifier {
	t.Helper()
	key := Must(s.Admin.VerifierKeys(t.Context()))(t).Keys[0]
	return evidence.Verifier{Keys: []evidence.Key{Must(evidence.ParseKey(key))(t)}}
}

// verifyResult returns "ok", or the cause of the fault.
func verifyResult(v evidence.Verifier, export []byte) any {
	_, err := v.Verify(bytes.NewReader(export))
	if fault, ok := errors.AsType[*evidence.Fault](err); ok {
		return fault.Cause
	} else if err != nil {
		return err
	}
	return "ok"
}

// exportedEvents returns the events of a verified export, except those that record an export.
func exportedEvents(t *testing.T, s *Site) (all []evidence.Event) {
	t.Helper()
	v := newVerifier(t, s)
	v.Visit = func(entry evidence.Entry) error {
		e, err := evidence.ParseEvent(entry.Event)
		if e.Type != evidence.RecordCopied {
			all = append(all, e)
		}
		return err
	}
	Must(v.Verify(bytes.NewReader(export(t, s))))(t)
	return all
}
