package evidence_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/doorsill/doorsill/evidence"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// suite is testdata/vectors.json, which docs/record.md describes. Stored records have to stay readable, so vectors may
// be added but never changed or regenerated.
type suite struct {
	Keys    map[string]struct{ Seed, Verifier string }
	Vectors []struct {
		Name, File, Kept, Signer string
		Keys                     []string
		Edits                    []edit
		KeptEdits                []edit `json:"kept_edits"`
		Rehash                   bool
		Want                     struct {
			Cause evidence.Cause
			Line  int64
			Holds []string
		}
	}
}

type edit struct {
	Line, Drop, Copy int
	Old, New, Insert string
}

func readTestdata(t testing.TB, name string) string {
	return string(st.Must(os.ReadFile("testdata/" + name))(t))
}

func loadVectors(t testing.TB) (s suite) {
	decoder := json.NewDecoder(strings.NewReader(readTestdata(t, "vectors.json")))
	decoder.DisallowUnknownFields()
	st.Check(t, decoder.Decode(&s))
	return s
}

func edited(t testing.TB, text string, edits ...edit) string {
	lines := slices.Collect(strings.Lines(text))
	for _, e := range edits {
		switch n := e.Line - 1; {
		case e.Drop > 0:
			lines = slices.Delete(lines, n, n+e.Drop)
		case e.Copy > 0:
			lines = slices.Insert(lines, n, lines[e.Copy-1])
		case e.Insert != "":
			lines = slices.Insert(lines, n, e.Insert+"\n")
		case !strings.Contains(lines[n], e.Old):
			t.Fatalf("line %d lacks %s", e.Line, e.Old)
		default:
			lines[n] = strings.Replace(lines[n], e.Old, e.New, 1)
		}
	}
	return strings.Join(lines, "")
}

type signer struct {
	evidence.Key
	private ed25519.PrivateKey
}

func (s signer) Sign(text []byte) ([]byte, error) { return ed25519.Sign(s.private, text), nil }

func (s signer) note(t testing.TB, text string) string {
	return string(st.Must(note.Sign(&note.Note{Text: text}, s))(t))
}

func (s suite) key(t testing.TB, name string) signer {
	k := s.Keys[name]
	return signer{st.Must(evidence.ParseKey(k.Verifier))(t), ed25519.NewKeyFromSeed(st.Must(hex.DecodeString(k.Seed))(t))}
}

func entries(t testing.TB, export string) (all []evidence.Entry) {
	st.Check(t, evidence.Read(strings.NewReader(export), func(e evidence.Entry) error { all = append(all, e); return nil }))
	return all
}

// log builds a Merkle tree with a different library from the one that the package uses.
type log struct{ *compact.Range }

func newLog() log {
	return log{(&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewEmptyRange(0)}
}

// add gives an entry the next position and its hash.
func (l log) add(t testing.TB, e evidence.Entry) evidence.Entry {
	leaf := rfc6962.DefaultHasher.HashLeaf(e.Event)
	e.Position, e.Hash = int64(l.End()), tlog.Hash(leaf)
	st.Check(t, l.Append(leaf, nil))
	return e
}

func (l log) head(t testing.TB, origin string) evidence.Checkpoint {
	root := st.Must(l.GetRootHash(nil))(t)
	if l.End() == 0 {
		root = rfc6962.DefaultHasher.EmptyRoot()
	}
	return evidence.Checkpoint{Origin: origin, Size: int64(l.End()), Root: tlog.Hash(root)}
}

func passedChecks(r evidence.Report) (all []string) {
	for n, does := range []bool{r.Unaltered, r.Signed, r.Complete, r.Chained} {
		if does {
			all = append(all, []string{"unaltered", "signed", "complete", "chained"}[n])
		}
	}
	return all
}

func TestVectors(t *testing.T) {
	s := loadVectors(t)
	for _, v := range s.Vectors {
		t.Run(v.Name, func(t *testing.T) {
			text := edited(t, readTestdata(t, v.File), v.Edits...)
			if v.Rehash || v.Signer != "" {
				l, last := newLog(), text[strings.LastIndex(text, `{"checkpoint"`):]
				var lines []byte
				for _, e := range entries(t, text) {
					lines = append(lines, l.add(t, e).Line()...)
				}
				if v.Signer != "" {
					last = string(evidence.LastLine(s.key(t, v.Signer).note(t, l.head(t, s.key(t, "old").Name()).Text()), ""))
				}
				text = string(lines) + last
			}
			var verifier evidence.Verifier
			for _, name := range v.Keys {
				verifier.Keys = append(verifier.Keys, s.key(t, name).Key)
			}
			if v.Kept != "" {
				verifier.Kept = edited(t, readTestdata(t, v.Kept), v.KeptEdits...)
			}
			report, err := verifier.Verify(strings.NewReader(text))
			var fault evidence.Fault
			if err != nil {
				fault = *report.Fault
				if !errors.Is(err, report.Fault) {
					t.Errorf("the error is %v, and the fault %v", err, fault)
				}
			}
			st.Want(t, fmt.Sprint(v.Want.Cause, " ", v.Want.Line, " ", v.Want.Holds), fault.Cause, fault.Line, passedChecks(report))
		})
	}
}

func TestEveryCauseAndTypeIsSpecified(t *testing.T) {
	spec, vectors := readTestdata(t, "../../docs/record.md"), readTestdata(t, "vectors.json")
	names := regexp.MustCompile(`(Cause|Type) = "(.+?)"`).FindAllStringSubmatch(readTestdata(t, "../fault.go")+readTestdata(t, "../event.go"), -1)
	if len(names) == 0 {
		t.Fatal("the constants were not found")
	}
	for _, name := range names {
		if !strings.Contains(spec, "`"+name[2]+"`") {
			t.Errorf("docs/record.md lacks %s", name[2])
		}
		if name[1] == "Cause" && !strings.Contains(vectors, `"cause": "`+name[2]+`"`) {
			t.Errorf("no vector names %s", name[2])
		}
	}
}

func TestVectorsReencodeToTheSameBytes(t *testing.T) {
	for _, name := range []string{"export.jsonl", "receipts.jsonl"} {
		var lines []byte
		for _, e := range entries(t, readTestdata(t, name)) {
			lines = append(lines, e.Line()...)
			if !bytes.Equal(st.Must(evidence.ParseEvent(e.Event))(t).Bytes(), e.Event) {
				t.Errorf("position %d is encoded differently from the vector", e.Position)
			}
		}
		rest, same := strings.CutPrefix(readTestdata(t, name), string(lines))
		st.Want(t, "true false", same, strings.Contains(rest, `"event":`))
	}
}
