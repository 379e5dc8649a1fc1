//go:build unix

package replay_test

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/rfc6962"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure/replay"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var payments = flag.Int("payments", 100_000, "how many verified payments the benchmark's record has")

// writeRecord writes a real history up to its payment, and then repeats that payment's five events, a second apart,
// each time with another invoice and new ids. It keeps only one event in memory at a time.
func writeRecord(b testing.TB, h history, path string, payments int) {
	var sample []evidence.Entry
	st.Check(b, evidence.Read(h.export(), func(e evidence.Entry) error { sample = append(sample, e); return nil }))
	f := st.Must(os.Create(path))(b)
	w, tree := bufio.NewWriter(f), (&compact.RangeFactory{Hash: rfc6962.DefaultHasher.HashChildren}).NewEmptyRange(0)
	add := func(e evidence.Entry) {
		e.Position, e.Hash = int64(tree.End()), tlog.RecordHash(e.Event)
		st.Check(b, tree.Append(e.Hash[:], nil))
		st.Must(w.Write(e.Line()))(b)
	}
	start := len(sample) - 5
	for _, e := range sample[:start] {
		add(e)
	}
	ids, began := regexp.MustCompile(`"(int|cand|evt)_`), st.Must(evidence.ParseEvent(sample[start].Event))(b).Time
	for n := range payments {
		for _, e := range sample[start:] {
			digest := func() []byte { return []byte(evidence.ContentDigest([evidence.SaltSize]byte(e.Salt), e.Content)) }
			was := digest()
			e.Content = bytes.ReplaceAll(e.Content, []byte("1-invoice"), fmt.Appendf(nil, "1-%07d", n))
			e.Event = bytes.Replace(e.Event, was, digest(), 1)
			e.Event = bytes.ReplaceAll(e.Event, []byte(began.Format(time.DateOnly+"T15:04:05")),
				[]byte(began.Add(time.Duration(n)*time.Second).Format(time.DateOnly+"T15:04:05")))
			for _, place := range ids.FindAllIndex(e.Event, -1) {
				copy(e.Event[place[1]:], fmt.Sprintf("%010d", n))
			}
			add(e)
		}
	}
	head := evidence.Checkpoint{
		Origin: h.Store.Origin(), Size: int64(tree.End()), Root: tlog.Hash(st.Must(tree.GetRootHash(nil))(b)),
	}
	st.Must(w.Write(evidence.LastLine(st.Must(keys.SignNote(head.Origin, head.Text()))(b), "")))(b)
	st.Check(b, w.Flush())
	st.Check(b, f.Close())
}

func TestTheBenchmarksRecordReplays(t *testing.T) {
	h, path := runSteps(t, treasury(t), "pay 1-invoice"), filepath.Join(t.TempDir(), "record.jsonl")
	writeRecord(t, h, path, 20)
	export := bytes.NewReader(st.Must(os.ReadFile(path))(t))
	report := st.Must(replay.Replay(t.Context(), export, replay.Options{
		Load: options, Keys: keys.Verifiers(h.Store.Origin()),
	}))(t)
	st.Want(t, "true 20 <nil>", report.Signed, report.Same, report.Close())
}

func usage(b *testing.B) (cpu time.Duration, peak float64) {
	var u syscall.Rusage
	st.Check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano()),
		float64(u.Maxrss) / map[bool]float64{true: 1e6, false: 1e3}[runtime.GOOS == "darwin"]
}

// BenchmarkReplay needs 6 KB of temporary disk space for each payment. It reports the peak memory of the whole process,
// so run it with -run '^$'.
func BenchmarkReplay(b *testing.B) {
	roomy := []string{"20000 GBP", "2000000 GBP", "window: 24h", "window: 1h"}
	h, path := runSteps(b, treasury(b, roomy...), "pay 1-invoice"), filepath.Join(b.TempDir(), "record.jsonl")
	writeRecord(b, h, path, *payments)
	for _, c := range []struct {
		name    string
		edit    []string
		changed int
	}{
		{"same", nil, 0},
		{
			"other", append(rule(`args.invoice.endsWith("00")`, "block"),
				budget("actions: payment.release, count: 100000, window: 24h")...), (*payments + 99) / 100,
		},
	} {
		b.Run(c.name, func(b *testing.B) {
			o := replay.Options{
				Release: treasury(b, append(c.edit, roomy...)...), Load: options, Keys: keys.Verifiers(h.Store.Origin()),
			}
			before, _ := usage(b)
			for b.Loop() {
				f := st.Must(os.Open(path))(b)
				report := st.Must(replay.Replay(b.Context(), f, o))(b)
				listed := 0
				for range report.Changes() {
					listed++
				}
				st.Want(b, fmt.Sprint(*payments-c.changed, c.changed, nil, nil), report.Same, listed, report.Close(),
					f.Close())
			}
			after, peak := usage(b)
			decisions := float64(*payments * b.N)
			b.ReportMetric(decisions/b.Elapsed().Seconds(), "decisions/s")
			b.ReportMetric(float64((after-before).Microseconds())/decisions, "cpu-µs/decision")
			b.ReportMetric(peak, "peak-MB")
		})
	}
}
