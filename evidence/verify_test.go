package evidence_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/text/encoding/unicode"

	"github.com/doorsill/doorsill/evidence"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// auditor returns a verifier with both keys, so that it checks every signature in the vectors.
func auditor(t testing.TB) evidence.Verifier {
	s := loadVectors(t)
	return evidence.Verifier{Keys: []evidence.Key{s.key(t, "old").Key, s.key(t, "new").Key}, Kept: readTestdata(t, "kept.txt")}
}

func TestReportCountsEventsAttemptsAndErasures(t *testing.T) {
	v := auditor(t)
	r := st.Must(v.Verify(strings.NewReader(readTestdata(t, "export.jsonl"))))(t)
	st.Want(t, v.Keys[0].Name()+"  34 4 5 15", r.Origin, r.Subject, r.Events, r.Attempts, r.Erased, r.Kept)
	r = st.Must(v.Verify(strings.NewReader(readTestdata(t, "receipts.jsonl"))))(t)
	st.Want(t, "int_06havrf5mxr2x11bdp7s8svmfr 8 1 0 0", r.Subject, r.Events, r.Attempts, r.Erased, r.Kept)
}

func TestLineEndingsAndEncodingsDoNotAffectVerification(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(s string) string {
			return st.Must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf(s)))(t)
		}
	}
	for how, save := range map[string]func(string) string{
		"CRLF": crlf, "UTF-16LE": utf16(unicode.LittleEndian), "UTF-16BE": utf16(unicode.BigEndian),
		"BOM":           func(s string) string { return "\ufeff" + s },
		"no last break": strings.TrimSpace,
		"empty lines":   strings.NewReplacer("\n", "\n\n \n").Replace,
	} {
		for _, name := range []string{"export.jsonl", "receipts.jsonl"} {
			v := auditor(t)
			want := st.Must(v.Verify(strings.NewReader(readTestdata(t, name))))(t)
			v.Kept = strings.ReplaceAll(v.Kept, "\n", "  \r\n")
			if got, err := v.Verify(strings.NewReader(save(readTestdata(t, name)))); got != want {
				t.Errorf("%s with %s: %+v, %v", name, how, got, err)
			}
		}
	}
}

// entriesAndReceipts returns everything that a reader takes from a file, apart from the report.
func entriesAndReceipts(t testing.TB, text string) []any {
	all := []any{entries(t, text)}
	for line := range strings.Lines(text) {
		if strings.Contains(line, `{"receipt":`) {
			all = append(all, strings.TrimSpace(line))
		}
	}
	return all
}

func TestChangedByteIsDetectedOrHarmless(t *testing.T) {
	v, random := auditor(t), rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"export.jsonl", "receipts.jsonl"} {
		good := readTestdata(t, name)
		want, meant := st.Must(v.Verify(strings.NewReader(good)))(t), entriesAndReceipts(t, good)
		for at := 0; at < len(good); at += 1 + random.IntN(20) {
			other := string([]byte{good[at] ^ 1<<random.IntN(8)})
			changed := good[:at] + []string{other, other, "", other + good[at:at+1]}[random.IntN(4)] + good[at+1:]
			// Some changes are harmless and may pass: white space, the unused bits of base64, and the loss of one of
			// two signatures.
			got, err := v.Verify(strings.NewReader(changed))
			if err != nil && got.Fault == nil || err == nil && (got != want || !reflect.DeepEqual(entriesAndReceipts(t, changed), meant)) {
				t.Fatalf("%s, changed at byte %d, gives %+v, %v", name, at, got, err)
			}
		}
	}
}

func TestTruncatedFileIsReportedAsCut(t *testing.T) {
	v, good := auditor(t), readTestdata(t, "export.jsonl")
	ends := []int{strings.Index(good, "é") + 1, strings.Index(good, "—") + 2, len(good) - 2}
	for at := 0; at < len(good)-1; at += 97 {
		ends = append(ends, at)
	}
	for _, at := range ends {
		if r, err := v.Verify(strings.NewReader(good[:at])); err == nil || r.Fault.Cause != evidence.Cut {
			t.Fatalf("its first %d bytes give %v", at, err)
		}
	}
}

func TestReadAndVisitErrorsAreNotFaults(t *testing.T) {
	v, good, broken := auditor(t), readTestdata(t, "export.jsonl"), errors.New("the disk is gone")
	for _, at := range []int{0, 5000, len(good)} {
		r, err := v.Verify(io.MultiReader(strings.NewReader(good[:at]), iotest.ErrReader(broken)))
		st.Want(t, "the disk is gone true []", err, r.Fault == nil, passedChecks(r))
	}
	v.Visit = func(evidence.Entry) error { return broken }
	r, err := v.Verify(strings.NewReader(good))
	st.Want(t, "the disk is gone true []", err, r.Fault == nil, passedChecks(r))
}

func TestReceiptsOfALogOfOneEvent(t *testing.T) {
	key, all := loadVectors(t).key(t, "old"), entries(t, readTestdata(t, "export.jsonl"))
	l := newLog()
	l.add(t, all[0])
	head := key.note(t, l.head(t, key.Name()).Text())
	verify := func(e evidence.Entry, kept string) string {
		e.Proof = tlog.RecordProof{}
		seal := key.note(t, evidence.SealText("x", sha256.Sum256(e.Line())))
		r, _ := evidence.Verifier{Keys: []evidence.Key{key.Key}, Kept: kept}.Verify(strings.NewReader(string(e.Line()) + string(evidence.LastLine(head, seal))))
		if r.Fault != nil {
			return fmt.Sprint(r.Fault.Cause)
		}
		return fmt.Sprint(passedChecks(r))
	}
	st.Want(t, "[unaltered signed chained]", verify(all[0], head))
	st.Want(t, "[unaltered signed chained]", verify(all[0], readTestdata(t, "kept.txt")))
	st.Want(t, "forked", verify(all[0], key.note(t, evidence.Checkpoint{Origin: key.Name(), Size: 1}.Text())))
	st.Want(t, "rewritten", verify(newLog().add(t, all[2]), ""))
}

func FuzzVerify(f *testing.F) {
	v := auditor(f)
	export, receipts := readTestdata(f, "export.jsonl"), readTestdata(f, "receipts.jsonl")
	for _, seed := range []string{export, receipts, edited(f, receipts, edit{Line: 2, Drop: 10}), edited(f, export, edit{Line: 2, Drop: 33}), "\xff\xfe{", "null", `{"position":-1,"event":0,"proof":[]}`} {
		f.Add(seed, v.Kept)
	}
	f.Fuzz(func(t *testing.T, text, kept string) {
		var all []evidence.Entry
		visit := func(e evidence.Entry) error { all = append(all, e); return nil }
		r, err := evidence.Verifier{Keys: v.Keys, Kept: kept, Visit: visit}.Verify(strings.NewReader(text))
		if (err == nil) != (r.Fault == nil) || err == nil && (!r.Unaltered || !r.Signed || !r.Chained || r.Events != 34 && r.Events != 8) {
			t.Fatalf("%+v, %v", r, err)
		}
		// These functions are also used on unverified input, so they must not panic either.
		all = nil
		_ = evidence.Read(strings.NewReader(text), visit)
		if envelope, err := evidence.NewEnvelope("int_06havrf5mxr2x11bdp7s8svmfr", all); err == nil {
			envelope.Receipts()
		}
		for _, e := range all {
			_ = (&evidence.Prov{To: io.Discard}).Add(e)
		}
	})
}
