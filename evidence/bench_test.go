package evidence_test

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"

	"github.com/doorsill/doorsill/evidence"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// writeLog writes the grant from the test vectors, and then repeats their last payment with new ids. It holds one event
// at a time, so the peak memory that the benchmark reports is the verifier's.
func writeLog(b *testing.B, path string, key signer, events uint64) {
	f := st.Must(os.Create(path))(b)
	w, l, sample := bufio.NewWriter(f), newLog(), entries(b, readTestdata(b, "export.jsonl"))
	grant, payment := sample[3], sample[28:33]
	ids := regexp.MustCompile(`"(int|cand|evt)_`)
	var places [5][][]int
	for n, e := range payment {
		places[n] = ids.FindAllIndex(e.Event, -1)
	}
	st.Must(w.Write(l.add(b, grant).Line()))(b)
	for n := uint64(0); l.End() < events; n++ {
		for _, place := range places[n%5] {
			copy(payment[n%5].Event[place[1]:], fmt.Sprintf("%010d", n/5))
		}
		st.Must(w.Write(l.add(b, payment[n%5]).Line()))(b)
	}
	st.Must(w.Write(evidence.LastLine(key.note(b, l.head(b, key.Name()).Text()), "")))(b)
	st.Check(b, w.Flush())
	st.Check(b, f.Close())
}

// BenchmarkVerify needs 1 GB in the temporary folder. It reports the peak memory of the whole process, so run it with
// -run '^$'.
func BenchmarkVerify(b *testing.B) {
	const events = 1_000_000
	key, path := loadVectors(b).key(b, "old"), filepath.Join(b.TempDir(), "export.jsonl")
	writeLog(b, path, key, events)
	b.SetBytes(st.Must(os.Stat(path))(b).Size())
	for b.Loop() {
		f := st.Must(os.Open(path))(b)
		r := st.Must(evidence.Verifier{Keys: []evidence.Key{key.Key}}.Verify(f))(b)
		st.Want(b, fmt.Sprint(events, events/5, nil), r.Events, r.Attempts, f.Close())
	}
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/op")
	b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
}
